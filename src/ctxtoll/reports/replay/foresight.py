"""When to distil if the future were known: how long the session goes on, and when its cache will be cold."""

from collections import deque
from itertools import accumulate

from ctxtoll.reports.replay.course import Course


def best_moments(course: Course, cache_seconds: int) -> frozenset[int]:
    """The steps at which to distil, for the lowest cost of a conversation that is never compacted.

    Distilling at k after j frees `freed[k] - freed[j]` tokens for all later requests. So each j offers a line in the
    price of carrying a token to the end, and that price only falls: the best j is at the front of their upper hull.
    """
    carrying, premiums = [], []
    for leg in course.legs:
        rates, seconds = leg.terms.rates, cache_seconds or leg.terms.cache_seconds
        cold = leg.voided or leg.idle_seconds > seconds
        carrying.append((rates.write(seconds) if cold else rates.read) * leg.paid)
        premiums.append(0 if cold else (rates.write(seconds) - rates.read) * leg.paid)
    to_end = list(accumulate(reversed(carrying)))[::-1]
    hull: deque[tuple[float, float, int]] = deque([(0, 0, 0)])  # Tokens freed, dollars saved, step.
    follows: dict[int, int] = {}
    best, context, freed = (0.0, 0), 0.0, 0.0
    for index, leg in enumerate(course.legs):
        context += leg.grown
        freed += sum([lot.removable for lot in leg.ripening])
        if not index or freed <= hull[-1][0]:
            continue
        price = to_end[index]
        while len(hull) > 1 and hull[1][1] - hull[1][0] * price >= hull[0][1] - hull[0][0] * price:
            hull.popleft()
        freed_before, saved, follows[index] = hull[0]
        saved += (freed - freed_before) * price - (context - leg.grown - freed - course.prefix_tokens) * premiums[index]
        while len(hull) > 1 and _is_below(hull[-2], hull[-1], (freed, saved, index)):
            hull.pop()
        hull.append((freed, saved, index))
        best = max(best, (saved, -index))
    moments, index = set(), -best[1]
    while index:
        moments.add(index)
        index = follows[index]
    return frozenset(moments)


def _is_below(left: tuple[float, ...], middle: tuple[float, ...], right: tuple[float, ...]) -> bool:
    return (middle[1] - left[1]) * (right[0] - left[0]) <= (right[1] - left[1]) * (middle[0] - left[0])
