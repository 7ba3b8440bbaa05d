"""Ranked lines as text again, with every cut marked. Light enough for hooks to import."""

import re
from itertools import compress, groupby

from ctxtoll.filter.alarms import ERROR_WORDS
from ctxtoll.filter.excerpt import clip, gap
from ctxtoll.filter.ranking import CONTEXT, ERROR, PLAIN, REPEAT, SEEN_CHARS, WARNING

_WORTHWHILE = bytes(rank >= PLAIN for rank in range(256))
_GAP_CHARS = len(gap(1000)) + 1
_HUGE_LINE_CHARS = 600
_HEAD_CHARS, _TAIL_CHARS, _REST_CHARS = 500, 1200, 4000


def whole(lines: list[str], ranks: bytearray) -> str:
    """All but the noise and the repeats. The last line stays whatever it is: it shows how far a run got."""
    shown = ranks.translate(_WORTHWHILE)
    shown[-1] = 1
    return _render(lines, ranks, shown)


def fitted(lines: list[str], ranks: bytearray, most_chars: int) -> str:
    """Both ends, and as many errors, then warnings, then their context, as fit.

    If little else is left once the repeats are folded, it is what stood out, and it stays too.
    """
    lines = [line if len(line) <= _HUGE_LINE_CHARS else _clip_around_error(line) for line in lines]
    trouble_chars = int(0.9 * most_chars) - _HEAD_CHARS - _TAIL_CHARS
    # What the marks of the cuts take shows only afterwards.
    while len(text := _render(lines, ranks, _choose(lines, ranks, trouble_chars))) > most_chars and trouble_chars > 0:
        trouble_chars = int(0.9 * trouble_chars * most_chars / len(text))
    return text


def _choose(lines: list[str], ranks: bytearray, trouble_chars: int) -> bytearray:
    shown = bytearray(len(lines))

    def show(numbers: list[int], chars: int) -> int:
        for at in numbers:
            if not shown[at]:
                cost = len(lines[at]) + 1 + (0 if any(shown[max(at - 1, 0) : at + 2]) else _GAP_CHARS)
                if cost > chars:
                    return 0
                shown[at], chars = 1, chars - cost
        return chars

    worthwhile = list(compress(range(len(lines)), ranks.translate(_WORTHWHILE)))
    show(worthwhile, _HEAD_CHARS)
    show([len(lines) - 1, *reversed(worthwhile)], _TAIL_CHARS)
    for rank in ERROR, WARNING, CONTEXT:
        numbers = [at for at in worthwhile if ranks[at] == rank]
        # From both ends inwards: the first failure is often the cause, and runners list them all at the end.
        inwards = [at for pair in zip(numbers, reversed(numbers), strict=True) for at in pair]
        trouble_chars = show(inwards, trouble_chars)
    rest = [at for at in worthwhile if not shown[at]]
    if sum(len(lines[at]) + 1 for at in rest) <= _REST_CHARS:
        show(rest, trouble_chars)
    return shown


def grouped(text: str, pattern: str) -> str:
    """Lines that begin alike under that beginning, which is then written once."""
    match = re.compile(pattern).match
    parts: list[str] = []
    for start, group in groupby(
        text.split("\n"), lambda line: found[1] if (found := match(line, 0, SEEN_CHARS)) else ""
    ):
        lines = list(group)
        parts += [start.rstrip(), *(f" {line[len(start) :]}" for line in lines)] if start and len(lines) > 1 else lines
    return "\n".join(parts)


def _render(lines: list[str], ranks: bytearray, shown: bytearray) -> str:
    parts: list[str] = []
    done = end = 0
    while (start := shown.find(0, end)) >= 0:
        end = start
        # Blank lines between two cuts would only split one mark into two.
        while end < len(lines) and not (shown[end] and lines[end].strip()):
            end = found if (found := shown.find(1, end + 1)) >= 0 else len(lines)
        trouble = ranks.count(ERROR, start, end) + ranks.count(WARNING, start, end)
        remark = f", {trouble} of them important" if trouble else " alike" if REPEAT in ranks[start:end] else ""
        mark = gap(end - start, remark)
        if sum(map(len, lines[start:end])) + end - start > len(mark):
            parts += [*lines[done:start], mark]
            done = end
    return "\n".join(parts + lines[done:])


def _clip_around_error(line: str) -> str:
    lowered = line.lower()
    at = min((at for word in ERROR_WORDS if (at := lowered.find(word)) >= 0), default=0)
    return clip(line[:at], 200) + clip(line[at:], 400)
