"""One command's output, shortened. Nothing is stored here. Light enough for hooks to import."""

import re

from ctxtoll.filter.choice import LeftAlone, is_document, is_table, programs_behind, rules_for, rules_showing_in
from ctxtoll.filter.limits import CLIENT_LIMIT_CHARS, CLIENT_PREVIEW_CHARS, LONGEST_CHARS, MOST_LINES, SHORTEST_CHARS
from ctxtoll.filter.rules import listed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ctxtoll.filter.rules import Rules

# A recall costs a whole request, so a small gain is not worth its risk.
_LEAST_GAIN, _LEAST_GAIN_CHARS = 0.15, 300
GENERAL = "general"


def last_line(recall: str) -> str:
    return f"\n[Shortened. Whole output (takes --grep, --lines): {recall}]"


LAST_LINE_CHARS = len(last_line("ctxtoll recall ")) + 16


def shorten(command: str, output: str, rules: "Rules", past_limit: int = 0) -> tuple[str, str]:
    """The shorter text, and the name of the rule that knew the output. Raises LeftAlone.

    `past_limit` is the client's limit if the output exceeds it, so that only a preview would be sent. The result is
    then longer than the preview only by what may be failures, and stays within the limit.
    """
    if len(output) < SHORTEST_CHARS:
        raise LeftAlone("it is short")
    if len(output) > LONGEST_CHARS or output.count("\n") > MOST_LINES:
        raise LeftAlone(f"it has more than {LONGEST_CHARS:,} characters or {MOST_LINES:,} lines")
    programs = programs_behind(command)
    chosen = rules_for(programs, rules)
    if is_document(output) or (not chosen and is_table(output)):
        raise LeftAlone("it is machine-readable")

    from ctxtoll.filter.cleaning import clean

    text = clean(output).rstrip()
    listings = {name: rule for name, rule in chosen.items() if rule.get("listing")}
    only_listings = bool(programs) and programs <= set(listed(listings, "programs"))
    for name, rule in rules_showing_in(text, rules).items():
        if rule.get("listing") or not only_listings:
            chosen[name] = rule
    for name, rule in chosen.items():
        if rule.get("leave_alone") or (rule.get("only_when_huge") and not past_limit):
            raise LeftAlone(f"the rule {name} says so")

    text = _apply(chosen, text, only_listings, past_limit)
    gain = len(output) - len(text) - LAST_LINE_CHARS
    if past_limit and len(text) + LAST_LINE_CHARS > past_limit:
        raise LeftAlone("the client would cut it again")
    if not past_limit and gain < max(_LEAST_GAIN_CHARS, _LEAST_GAIN * len(output)):
        raise LeftAlone("it would barely be shorter")
    return text, next(iter(chosen), GENERAL)


def _apply(rules: "Rules", text: str, only_listings: bool, past_limit: int) -> str:
    from ctxtoll.filter import layout
    from ctxtoll.filter.excerpt import clip
    from ctxtoll.filter.folding import mark_repeats
    from ctxtoll.filter.ranking import ERROR, rank_lines

    if not any(rule.get("only_when_huge") for rule in rules.values()):
        for pattern, replacement in listed(rules, "rewrite"):
            text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    lines = text.split("\n")
    ranks = rank_lines(text, lines, rules, reports_trouble=not only_listings)
    if not any(rule.get("listing") for rule in rules.values()):
        mark_repeats(text, lines, ranks)
    if only_listings and past_limit and ERROR not in ranks:
        raise LeftAlone("the client's own preview serves as well")
    # Beside another program's output, a listing's clipping and grouping could tear an error from its location.
    shaping = [rule for rule in rules.values() if only_listings or not rule.get("listing")]
    if line_chars := max((rule.get("line_chars", 0) for rule in shaping), default=0):
        lines = [line if rank == ERROR else clip(line, line_chars) for line, rank in zip(lines, ranks, strict=True)]
    text = layout.whole(lines, ranks)
    if past_limit and len(text) + LAST_LINE_CHARS > CLIENT_PREVIEW_CHARS:
        return layout.fitted(lines, ranks, min(past_limit, CLIENT_LIMIT_CHARS) - LAST_LINE_CHARS)
    groups = [rule["group"] for rule in shaping if "group" in rule]
    return layout.grouped(text, groups[0]) if len(groups) == 1 else text
