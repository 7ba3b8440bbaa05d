"""How much each line of an output matters. Light enough for hooks to import."""

import re
from itertools import compress, count, repeat

from ctxtoll.filter.alarms import ERROR_WORDS, WARNING_WORDS, alarm_lines
from ctxtoll.filter.rules import listed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ctxtoll.filter.rules import Rules

NOISE, REPEAT, PLAIN, CONTEXT, WARNING, ERROR = range(6)

# Patterns see only this much of a line, which bounds their backtracking.
SEEN_CHARS = 1000
# Trouble that uses none of the usual words. Each pattern begins with a literal, which makes searching quick.
_BAD_STATUS = (
    r'HTTP/[\d.]{1,3}"? [45]\d\d\b',
    r"tatus(?:_?[cC]ode)?\W{1,3}[45]\d\d\b",
    r"xit(?:ed with)? (?:code|status):? [1-9]",
    r" characters truncated\]",
)
# A routine line may have "error" in a name. This is more: a step that failed, or two programs writing at once.
_VERDICT = r"(?<![:-])\berror: |: error\b|(?<!\S)FAIL(?:ED)?\b|\.\.\. ?(?:failed|error|ERROR)| failed with "
_LOCATION = r"\s*+(?:--> )?(?:[A-Z]:)?[^\s:(]*\.[a-zA-Z]\w*+[:(]\d"
_DETAIL_STARTS = ("", " ", "\t", "+", "-", ">", "<", "|", "#")
_LINES_AFTER, _MOST_DETAIL_LINES = 2, 60


def rank_lines(text: str, lines: list[str], rules: "Rules", reports_trouble: bool) -> bytearray:
    """A rank for each line. A listing does not report trouble: an "error" in it is only a file's text or name."""
    ranks = bytearray([PLAIN]) * len(lines)
    if reports_trouble:
        _set(ranks, _numbered(text, [start for start, _ in alarm_lines(text, WARNING_WORDS)]), WARNING)
        errors = [start for start, _ in alarm_lines(text, ERROR_WORDS)]
        errors += [found.start() for pattern in _BAD_STATUS for found in re.finditer(pattern, text)]
        _set(ranks, _numbered(text, sorted(errors)), ERROR)
    routine = _matching(lines, listed(rules, "drop_always"))
    _set(ranks, (at for at in routine if ranks[at] != ERROR or not re.search(_VERDICT, lines[at])), NOISE)
    _set(ranks, _matching(lines, listed(rules, "keep")), ERROR)
    _set(ranks, (at for at in _matching(lines, listed(rules, "drop")) if ranks[at] == PLAIN), NOISE)
    if reports_trouble:
        for rule in rules.values():
            if "section" in rule:
                _drop_passed_sections(lines, ranks, rule["section"], rule["section_end"])
        _set(ranks, (at for at in _matching(lines, [_LOCATION]) if ranks[at] == PLAIN), WARNING)
        _mark_context(lines, ranks)
    return ranks


def _set(ranks: bytearray, numbers: "Iterator[int]", rank: int) -> None:
    for at in numbers:
        ranks[at] = rank


def _numbered(text: str, offsets: list[int]) -> "Iterator[int]":
    number = counted = 0
    for offset in offsets:
        number += text.count("\n", counted, offset)
        counted = offset
        yield number


def _matching(lines: list[str], patterns: list[str]) -> "Iterator[int]":
    if not patterns:
        return iter(())
    return compress(count(), map(re.compile("|".join(patterns)).match, lines, repeat(0), repeat(SEEN_CHARS)))


def _drop_passed_sections(lines: list[str], ranks: bytearray, opening: str, closing: str) -> None:
    """What a test printed goes with the line that says it passed. A test that never ended keeps all of it."""
    opens, closes = re.compile(opening).match, re.compile(closing).match
    sections: dict[str, list[int]] = {}
    current: list[int] = []
    for at, line in enumerate(lines):
        if found := opens(line, 0, SEEN_CHARS):
            current = sections.setdefault(found[1], [])
            if current and lines[current[0]] == line:  # Another test of the same name, after one that died.
                current.clear()
            current.append(at)
            ranks[at] = PLAIN
        elif found := closes(line, 0, SEEN_CHARS):
            section, current = sections.pop(found[1], []), []
            if ranks[at] == NOISE:
                _set(ranks, iter(section), NOISE)
        elif ranks[at] == PLAIN:
            current.append(at)
        elif ranks[at] != NOISE and not line.startswith(" "):  # A crash or a cut: what follows may be anyone's.
            current = []


def _mark_context(lines: list[str], ranks: bytearray) -> None:
    """The lines around trouble explain it, as far as they are indented under it or look like a diff."""
    if WARNING not in ranks and ERROR not in ranks:
        return
    since = _MOST_DETAIL_LINES
    for at, rank in enumerate(ranks):
        since += 1
        if rank >= WARNING:
            since = 0
            if at and ranks[at - 1] == PLAIN:
                ranks[at - 1] = CONTEXT
        elif rank == PLAIN and since <= _MOST_DETAIL_LINES:
            if since <= _LINES_AFTER or lines[at][:1] in _DETAIL_STARTS:
                ranks[at] = CONTEXT
            else:
                since = _MOST_DETAIL_LINES
