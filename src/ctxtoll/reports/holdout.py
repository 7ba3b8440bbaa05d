"""Sessions with autopilot beside the random share that it left alone."""

from collections import Counter
from math import sqrt

from msgspec import Struct
from msgspec.structs import replace

from ctxtoll.files.journal_lines import read_journal
from ctxtoll.ingest.history import History
from ctxtoll.reports.query import Query, select
from ctxtoll.reports.why.habits import conduct_by_session
from ctxtoll.store.spend import BY_SESSION, Selection, sum_spend

LEAST_SESSIONS = 5

Pairs = list[tuple[float, float]]  # For each session: what is counted, and what it is counted per.


class Estimate(Struct, frozen=True):
    """A value and its 95% interval, which takes LEAST_SESSIONS in the group."""

    value: float
    low: float | None = None
    high: float | None = None


class Measure(Struct, frozen=True):
    key: str
    autopilot: Estimate | None
    holdout: Estimate | None
    difference: Estimate | None


class Holdout(Struct, frozen=True):
    share: float
    autopilot_sessions: int
    holdout_sessions: int
    rows: list[Measure]


def holdout(history: History, query: Query) -> Holdout:
    """Sessions count whole, in the group that they were drawn for, if they began within the period."""
    selection = select(history, query)
    drawn = {
        line["session_id"]: line["held_out"]
        for line in read_journal("holdout")
        if selection.since_ms <= line["at_ms"] < selection.until_ms
    }
    whole = Selection(projects=selection.projects)
    spend = {key: tally for (key,), tally in sum_spend(history.ledger, history.prices, whole, BY_SESSION).items()}
    session_ids = tuple(filter(spend.__contains__, drawn))
    recalls = Counter(line["session_id"] for line in read_journal("recall"))
    pairs: dict[str, tuple[Pairs, Pairs]] = {}
    for session_id, conduct in conduct_by_session(history, replace(whole, session_ids=session_ids)).items():
        tally, hundred_calls = spend[session_id], conduct.tool_calls / 100
        for key, pair in {
            "cost_usd_per_request": (tally.priced_usd, tally.requests - tally.unpriced_requests),
            "recalls_per_100_calls": (recalls[session_id], hundred_calls),
            "repeated_reads_per_100_calls": (conduct.repeated_reads, hundred_calls),
            "failures_per_100_calls": (conduct.failed_calls, hundred_calls),
        }.items():
            pairs.setdefault(key, ([], []))[drawn[session_id]].append(pair)
    held_out = sum(drawn[session_id] for session_id in session_ids)
    rows = [compare(key, *groups) for key, groups in pairs.items()]
    return Holdout(history.config.autopilot.holdout, len(session_ids) - held_out, held_out, rows)


def compare(key: str, with_autopilot: Pairs, without: Pairs) -> Measure:
    first, second = _ratio(with_autopilot), _ratio(without)
    difference = None
    if first and second:
        difference = _estimate(first[0] - second[0], first[1] + second[1], min(first[2], second[2]), least=None)
    return Measure(key, first and _estimate(*first), second and _estimate(*second), difference)


def _ratio(pairs: Pairs) -> tuple[float, float, int] | None:
    """The ratio of the sums, its variance, and the sessions. Requests of one session are not independent draws."""
    if not (pairs := [pair for pair in pairs if pair[1]]):
        return None
    total = sum(per for _, per in pairs)
    ratio, size = sum(counted for counted, _ in pairs) / total, len(pairs)
    # The jackknife, because a few long sessions carry most of the weight.
    without_each = [(ratio * total - counted) / (total - per) for counted, per in pairs if size > 1]
    return ratio, sum((other - ratio) ** 2 for other in without_each) * (size - 1) / size, size


def _estimate(value: float, variance: float, sessions: int, least: float | None = 0) -> Estimate:
    if sessions < LEAST_SESSIONS:
        return Estimate(value)
    freedom = sessions - 1
    margin = (1.96 + 2.37 / freedom + 3.5 / freedom**2) * sqrt(variance)  # Student's t, to within 1%.
    return Estimate(value, value - margin if least is None else max(least, value - margin), value + margin)
