"""Where the spend went: by period, session, project, branch, model, five-hour block, member or machine."""

from collections import defaultdict
from collections.abc import Callable
from datetime import date
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ctxtoll.core.calendar import day_numbered, month_start, week_start
from ctxtoll.core.errors import CtxtollError
from ctxtoll.core.units import HOUR_MS, MINUTE_MS
from ctxtoll.ingest.history import History
from ctxtoll.reports.query import Query, require_team, select
from ctxtoll.store import spend
from ctxtoll.store.sessions import load_sessions, load_skipped_lines, load_spenders, name_of
from ctxtoll.store.spend import Selection, Tally, sum_spend, total_of

KINDS = ("daily", "weekly", "monthly", "session", "project", "branch", "model", "blocks")
BLOCK_MS = 5 * HOUR_MS
_COLUMNS = {
    "session": spend.BY_SESSION,
    "project": spend.BY_PROJECT,
    "branch": spend.BY_BRANCH,
    "model": spend.BY_MODEL,
    "member": spend.BY_MEMBER,
    "machine": spend.BY_MACHINE,
}


class Figures(Struct, frozen=True, kw_only=True, omit_defaults=True):
    requests: int
    input_tokens: int
    output_tokens: int
    cache_write_tokens: int
    cache_read_tokens: int
    cost_usd: float | None
    unpriced_requests: int


class Pace(Struct, frozen=True):
    """The block that is still open. The projection is an estimate: it assumes that the rate so far holds."""

    remaining_minutes: int
    cost_usd_per_hour: float | None
    projected_cost_usd: float | None


class Row(Figures, frozen=True):
    key: str
    name: str | None = None
    project: str | None = None
    last_activity: str | None = None
    active: Pace | None = None
    models: "list[Row] | None" = None


class Usage(Struct, frozen=True):
    kind: str
    timezone: str
    prices_date: str
    history_starts: date | None
    skipped_lines: int
    unpriced_models: list[str]
    rows: list[Row]
    totals: Figures


def figures_of(tally: Tally) -> dict[str, Any]:
    return {field: getattr(tally, field) for field in Figures.__struct_fields__}


def history_starts(history: History) -> date | None:
    span = spend.history_span(history.ledger)
    return history.calendar.day(span[0]) if span else None


def unpriced_models(history: History, models: set[str]) -> list[str]:
    return sorted(model for model in models if not history.prices.find(model))


def usage(history: History, query: Query, kind: str, breakdown: bool = False, order: str | None = None) -> Usage:
    """Periods come oldest first and the rest dearest first, unless `order` is asc or desc."""
    if kind in spend.TEAM_GROUPINGS:
        require_team(history, kind)
    elif kind == "branch" and history.is_team:
        raise CtxtollError("Branch names never leave a machine.", "Run this without --database.")
    groups = _group(history, selection := select(history, query), kind)
    tallies = {key: total_of(by_model.values()) for key, by_model in groups.items()}
    if kind in _COLUMNS:
        keys = sorted(tallies, key=lambda key: (*_weight(tallies[key]), key), reverse=order != "asc")
    else:
        keys = sorted(tallies, reverse=order == "desc")
    describe = _describer(history, kind, selection)
    rows = [describe(key, tallies[key]) for key in keys]
    if breakdown:
        rows = [replace(row, models=_model_rows(groups[key])) for key, row in zip(keys, rows, strict=True)]
    return Usage(
        kind,
        history.calendar.name,
        history.prices.date,
        history_starts(history),
        0 if history.is_team else sum(load_skipped_lines(history.ledger).values()),
        unpriced_models(history, {model for by_model in groups.values() for model in by_model}),
        rows,
        Figures(**figures_of(total_of(tallies.values()))),
    )


def _weight(tally: Tally) -> tuple[float, float]:
    return tally.priced_usd, tally.input_equivalents


def _model_rows(by_model: dict[str, Tally]) -> list[Row]:
    dearest_first = sorted(by_model.items(), key=lambda item: _weight(item[1]), reverse=True)
    return [Row(key=model, **figures_of(tally)) for model, tally in dearest_first]


def _group(history: History, selection: Selection, kind: str) -> dict[Any, dict[str, Tally]]:
    config = history.config
    key_of: Callable[[Any], Any]
    if kind in _COLUMNS:
        column, key_of = _COLUMNS[kind], str
    elif kind == "blocks":
        column, key_of = f"at_ms - at_ms % {HOUR_MS}", _block_finder(history)
    else:
        periods: dict[str, Callable[[int], date]] = {
            "daily": day_numbered,
            "weekly": lambda number: week_start(day_numbered(number), config.start_of_week),
            "monthly": lambda number: month_start(day_numbered(number), config.billing_day),
        }
        column, key_of = spend.by_day(history.ledger, history.calendar), periods[kind]
    groups: defaultdict[Any, defaultdict[str, Tally]] = defaultdict(lambda: defaultdict(Tally))
    for (value, model), tally in sum_spend(history.ledger, history.prices, selection, column, spend.BY_MODEL).items():
        groups[key_of(value)][model].add(tally)
    return dict(groups)


def _block_finder(history: History) -> Callable[[int], int]:
    """Finds the start of an hour's block. A block opens on the hour of the first request outside any other.

    The quota is one for all projects, so no filter moves a boundary.
    """
    starts, start_ms = {}, -BLOCK_MS
    for hour_ms in spend.active_hours(history.ledger):
        if hour_ms >= start_ms + BLOCK_MS:
            start_ms = hour_ms
        starts[hour_ms] = start_ms
    # Another process may add a request meanwhile.
    return lambda hour_ms: starts.get(hour_ms, start_ms if 0 <= hour_ms - start_ms < BLOCK_MS else hour_ms)


def _describer(history: History, kind: str, selection: Selection) -> Callable[[Any, Tally], Row]:
    sessions = {}
    if kind == "session":  # A team has too many to load them all.
        sessions = load_spenders(history.ledger, selection) if history.is_team else load_sessions(history.ledger)

    def moment(at_ms: int) -> str:
        return history.calendar.moment(at_ms).isoformat(timespec="seconds")

    def describe(key: Any, tally: Tally) -> Row:
        figures = figures_of(tally)
        if kind == "session":
            name, project = name_of(sessions[key]), sessions[key].project
            return Row(key=key, name=name, project=project, last_activity=moment(tally.last_ms), **figures)
        if kind == "blocks":
            pace = _pace(tally, key + BLOCK_MS, history.now_ms) if key <= history.now_ms < key + BLOCK_MS else None
            return Row(key=moment(key), last_activity=moment(tally.last_ms), active=pace, **figures)
        if kind == "monthly" and history.config.billing_day == 1:
            return Row(key=f"{key:%Y-%m}", **figures)
        return Row(key=str(key), **figures)

    return describe


def _pace(tally: Tally, end_ms: int, now_ms: int) -> Pace:
    remaining_ms = end_ms - now_ms
    if (cost_usd := tally.cost_usd) is None:
        return Pace(remaining_ms // MINUTE_MS, None, None)
    # The first request of a block is no rate: it would project to thousands.
    per_ms = cost_usd / max(now_ms - tally.first_ms, 10 * MINUTE_MS)
    return Pace(remaining_ms // MINUTE_MS, round(per_ms * HOUR_MS, 6), round(cost_usd + per_ms * remaining_ms, 6))
