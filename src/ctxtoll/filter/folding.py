"""Finding the lines that only repeat others, but for their numbers. Light enough for hooks to import."""

import re
from collections import Counter

from ctxtoll.filter.ranking import NOISE, PLAIN, REPEAT, SEEN_CHARS

_ID = "[0-9a-f][0-9a-f-]{7,}"
_TIME = r"\d\d:\d\d:\d\d[.,\d]*+"
_VARYING = "0123456789 .#=>-"  # Numbers, their padding and progress bars.
_JSON_STARTS = b'"', b'{"', b'["', b"[{"
_SHORTEST_RUN = 4
_FEW_VALUES = 6
# Failures in words that we do not know still show as exceptions: up to so many lines among three times as many.
_MOST_EXCEPTIONS, _MAJORITY = 100, 3
# A log mixes many kinds of line that call themselves routine, so those must be rarer to stand out.
_ROUTINE, _ROUTINE_MAJORITY = r'\b(?i:info|debug|trace|log)\b|HTTP/[\d.]{1,3}"? [23]', 30


def mark_repeats(text: str, lines: list[str], ranks: bytearray) -> None:
    """Of lines with one shape the first and last stay, as do exceptions in shape or in value."""
    shapes = re.sub(_ID, "", text).encode("utf-8", "replace").translate(None, _VARYING.encode()).split(b"\n")
    alike: dict[bytes | str, list[int]] = {}
    for at, rank in enumerate(ranks):
        if shapes[at].startswith(_JSON_STARTS):
            continue
        if rank == PLAIN:
            # Bare numbers are data, so only the very same line repeats them.
            alike.setdefault(shapes[at] if shapes[at].strip(b",\t|+:e") else lines[at], []).append(at)
        elif rank != NOISE and (shape := _shape_of_trouble(lines, at)):
            alike.setdefault(shape, []).append(at)
    repeats = bytearray(len(lines))
    commonest = max(map(len, alike.values()), default=0)
    for numbers in alike.values():
        if len(numbers) <= _SHORTEST_RUN:
            continue
        majority = _ROUTINE_MAJORITY if re.search(_ROUTINE, lines[numbers[0]]) else _MAJORITY
        if ranks[numbers[0]] != PLAIN or not _are_exceptions(len(numbers), commonest, majority):
            for at in numbers[1:-1]:
                repeats[at] = 1
            for at in _with_telling_values(lines, numbers):
                repeats[at] = 0
    # A repeated line or two between others belongs to them.
    for run in re.finditer(b"\1{%d,}" % _SHORTEST_RUN, repeats):
        ranks[run.start() : run.end()] = bytes([REPEAT]) * len(run[0])


def _shape_of_trouble(lines: list[str], at: int) -> str:
    """Here every number counts, and so does the place: only the same line again at once, or logged again, repeats."""
    line = lines[at]
    if at and line == lines[at - 1]:
        return f"\n{line}"
    return f"\n{re.sub(_TIME, '', line, count=1)}" if line.count(":") > 1 and re.search(_TIME, line) else ""


def _are_exceptions(few: int, many: int, majority: int = _MAJORITY) -> bool:
    return few <= min(_MOST_EXCEPTIONS, many // majority)


def _with_telling_values(lines: list[str], numbers: list[int]) -> list[int]:
    """Each line that departs from a column's usual value, such as an exit code, or the first with each of a few."""
    telling: list[int] = []
    for column in zip(*[lines[at][:SEEN_CHARS].split() for at in numbers], strict=False):
        counts = Counter(column)
        [(usual, times)] = counts.most_common(1)
        if usual.count(":") > 1:  # A time of day.
            continue
        if "." not in usual and _are_exceptions(len(numbers) - times, times):
            telling += [at for at, value in zip(numbers, column, strict=True) if value != usual]
        elif len(counts) <= min(_FEW_VALUES, len(numbers) // 4):
            telling += [numbers[column.index(value)] for value in counts]
    return telling
