"""Spend that no transcript shows, beside the spend that they do."""

from collections import defaultdict
from typing import Any

from msgspec import Struct

from ctxtoll.core.calendar import day_numbered, week_start
from ctxtoll.core.events import UNATTRIBUTED
from ctxtoll.core.prices import plain_model
from ctxtoll.files.server import telemetry_port
from ctxtoll.ingest.history import History
from ctxtoll.reports.query import Query, require_team, select
from ctxtoll.reports.verify import verify
from ctxtoll.sources.switches import SOURCES, name_of_source, version_of
from ctxtoll.store.hidden import BY_VERDICT, PARTLY, WHOLE, count_verdicts, last_heard_ms, settle_hidden
from ctxtoll.store.spend import BY_MODEL, TEAM_GROUPINGS, Tally, by_day, sum_spend, total_of

GROUPINGS = ("model", "version", "week", *TEAM_GROUPINGS)


class Row(Struct, frozen=True):
    """Shares are fractions of all that was spent in the sessions that could be judged. None is unknown."""

    key: str
    name: str
    requests: int | None
    cost_usd: float | None
    input_tokens: int
    output_tokens: int
    cache_write_tokens: int
    cache_read_tokens: int
    cost_share: float | None
    request_share: float | None
    cold_usd: float | None
    cold_share: float | None
    estimated: bool
    switch: str | None  # "on" or "off" where the client has one.


class Totals(Struct, frozen=True):
    cost_usd: float
    visible_usd: float
    hidden_usd: float | None
    hidden_share: float | None


class Group(Struct, frozen=True):
    key: str
    rows: list[Row]
    totals: Totals


class Coverage(Struct, frozen=True):
    """How many sessions' hidden spend is known as a whole, in part, and not at all."""

    whole: int
    partly: int
    unknown: int
    unknown_visible_usd: float


class Hidden(Struct, frozen=True):
    rows: list[Row]
    totals: Totals
    sessions: Coverage
    telemetry_on: bool
    last_event_ms: int | None
    came_back: list[str]
    unpriced_models: list[str]
    by: str | None
    groups: list[Group]


class HiddenSummary(Struct, frozen=True):
    hidden_usd: float | None
    visible_usd: float
    unknown_sessions: int
    came_back: list[str]


class _Spend:
    """The tallies of one group, or of all."""

    def __init__(self) -> None:
        self.sources: defaultdict[str, Tally] = defaultdict(Tally)
        self.cold_usd: defaultdict[str | None, float] = defaultdict(float)  # Under None, that of visible requests.
        self.visible: defaultdict[str | None, Tally] = defaultdict(Tally)  # By the verdict on its session.

    def _judged(self) -> Tally:
        return total_of([*self.sources.values(), *(tally for verdict, tally in self.visible.items() if verdict)])

    def totals(self) -> Totals:
        visible_usd, hidden_usd = (total_of(part.values()).priced_usd for part in (self.visible, self.sources))
        is_known = bool(self.sources) or any(self.visible)
        return Totals(
            round(visible_usd + hidden_usd, 9),
            round(visible_usd, 9),
            round(hidden_usd, 9) if is_known else None,
            _share(hidden_usd, self._judged().priced_usd),
        )

    def rows(self, off: set[str] | None) -> list[Row]:
        """A team's switches are not known, and `off` is then None."""
        judged, all_cold_usd = self._judged(), sum(self.cold_usd.values())
        rows = []
        for source, tally in sorted(self.sources.items(), key=lambda item: (-item[1].priced_usd, item[0])):
            counted, priced = source != UNATTRIBUTED, tally.cost_usd is not None
            has_switch = source in SOURCES and SOURCES[source].settings
            row = Row(
                source,
                name_of_source(source),
                tally.requests if counted else None,
                tally.cost_usd if counted else tally.cost_usd or None,
                tally.input_tokens,
                tally.output_tokens,
                tally.cache_write_tokens,
                tally.cache_read_tokens,
                cost_share=_share(tally.priced_usd, judged.priced_usd) if priced else None,
                request_share=_share(tally.requests, judged.requests) if counted else None,
                cold_usd=round(self.cold_usd[source], 9) if counted and priced else None,
                cold_share=_share(self.cold_usd[source], all_cold_usd) if counted and priced else None,
                estimated=not counted,
                switch=("off" if source in off else "on") if has_switch and off is not None else None,
            )
            rows.append(row)
        return rows


def _share(part: float, whole: float) -> float | None:
    return round(part / whole, 6) if whole else None


def hidden_report(history: History, query: Query, by: str | None = None) -> Hidden:
    """`by` is one of GROUPINGS, and adds the same figures for each of its values."""
    ledger, prices, selection = history.ledger, history.prices, select(history, query)
    if by in TEAM_GROUPINGS:
        require_team(history, by)
    if not history.is_team:
        settle_hidden(ledger, prices)
    of_visible, of_events = _columns(history, by)
    everything, groups = _Spend(), defaultdict[str, _Spend](_Spend)

    def spends(value: Any) -> list[_Spend]:
        return [everything, groups[_group_key(history, by, value)]] if by else [everything]

    for (verdict, value), tally in sum_spend(ledger, prices, selection, BY_VERDICT, of_visible).items():
        for spend in spends(value):
            spend.visible[verdict].add(tally)
    columns = "source", "in_transcript", "cold", BY_MODEL, of_events
    events = sum_spend(ledger, prices, selection, *columns, sums="event_quarters")
    for (source, in_transcript, cold, _, value), tally in events.items():
        for spend in spends(value):
            spend.cold_usd[None if in_transcript else source] += cold * tally.priced_usd
            if not in_transcript:
                spend.sources[source].add(tally)

    switches = [] if history.is_team else verify(history).sources
    off = None if history.is_team else {switch.key for switch in switches if switch.in_settings}
    counts = count_verdicts(ledger, selection)
    unknown_usd = round(everything.visible.get(None, Tally()).priced_usd, 9)
    keys = sorted(groups, key=lambda key: (version_of(key) if by == "version" else (), key))
    return Hidden(
        everything.rows(off),
        everything.totals(),
        Coverage(counts.get(WHOLE, 0), counts.get(PARTLY, 0), counts.get(None, 0), unknown_usd),
        not history.is_team and bool(telemetry_port()),
        last_heard_ms(ledger) or None,
        [switch.key for switch in switches if switch.failed],
        sorted({key[3] for key in events if not prices.find(key[3])}),
        by,
        [Group(key, groups[key].rows(off), groups[key].totals()) for key in keys],
    )


def hidden_summary(history: History, query: Query) -> HiddenSummary:
    report = hidden_report(history, query)
    return HiddenSummary(report.totals.hidden_usd, report.totals.visible_usd, report.sessions.unknown, report.came_back)


def _columns(history: History, by: str | None) -> tuple[str, str]:
    """The grouping in SQL, for transcripts and for events."""
    if by == "week":
        return by_day(history.ledger, history.calendar), by_day(history.ledger, history.calendar, "event_quarters")
    return by or BY_MODEL, by or BY_MODEL


def _group_key(history: History, by: str, value: Any) -> str:
    if by == "week":
        return week_start(day_numbered(value), history.config.start_of_week).isoformat()
    return plain_model(value) if by == "model" else value or "unknown"
