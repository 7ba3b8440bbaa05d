"""Each day's spend, split in several ways, with hidden spend beside it."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta

from msgspec import Struct

from ctxtoll.core.calendar import day_numbered
from ctxtoll.ingest.history import History
from ctxtoll.reports.hidden import Hidden, hidden_report
from ctxtoll.reports.query import Query, select
from ctxtoll.reports.usage import Figures, figures_of, unpriced_models
from ctxtoll.store import spend as store
from ctxtoll.store.spend import Selection, Tally, sum_spend, total_of

TOKEN_KIND = "token kind"
COLUMNS = {"model": store.BY_MODEL, "project": store.BY_PROJECT, "branch": store.BY_BRANCH}
# A wrong clock can date a request decades away. Past this many days, those with no spend are left out.
_MOST_DAYS = 1100

Cell = tuple[str, int, float | None]  # A key, a day's number and its cost.


class Series(Struct, frozen=True):
    """`daily_usd` has an entry for each of the report's days. The cost is None where nothing has a price."""

    key: str | None  # None for the rest of a stack.
    cost_usd: float | None
    daily_usd: list[float]


class Spend(Struct, frozen=True):
    """The series of each stack add up to `visible`. For a team, `hidden` has a group for each member."""

    days: list[date]
    stacks: dict[str, list[Series]]
    visible: Series
    hidden_daily_usd: list[float]
    hidden: Hidden
    totals: Figures
    unpriced_models: list[str]


def split_of(tally: Tally) -> dict[str, float]:
    return {
        "cache reads": tally.cache_read_usd,
        "cache writes": tally.cache_write_usd,
        "output": tally.output_usd,
        "other": tally.input_usd + tally.search_usd,
    }


def spend(history: History, query: Query, groupings: Sequence[str], widest: int | None = None) -> Spend:
    """`groupings` are of COLUMNS or a team's, or TOKEN_KIND. Series come dearest first; those past `widest` merge."""
    ledger, prices, selection = history.ledger, history.prices, select(history, query)
    hidden = hidden_report(history, query, "member" if history.is_team else None)
    day, event_day = (store.by_day(ledger, history.calendar, table) for table in ("quarters", "event_quarters"))
    visible = sum_spend(ledger, prices, selection, store.BY_MODEL, day)
    events = sum_spend(ledger, prices, selection, "in_transcript", event_day, sums="event_quarters")
    unseen = [("", number, tally.priced_usd) for (seen, number), tally in events.items() if not seen]
    days = _days(history, selection, {day_numbered(cell[1]) for cell in (*visible, *unseen)})

    def stack(grouping: str) -> list[Series]:
        cells: list[Cell]
        if grouping == TOKEN_KIND:
            cells = [(kind, at, usd) for (_, at), one in visible.items() for kind, usd in split_of(one).items() if usd]
        else:
            column = grouping if grouping in store.TEAM_GROUPINGS else COLUMNS[grouping]
            tallies = sum_spend(ledger, prices, selection, column, day)
            cells = [(key or "", at, tally.cost_usd) for (key, at), tally in tallies.items()]
        return _stack(cells, days, widest)

    return Spend(
        days,
        {grouping: stack(grouping) for grouping in groupings},
        _series("", [(model, at, tally.cost_usd) for (model, at), tally in visible.items()], days),
        _series("", unseen, days).daily_usd,
        hidden,
        Figures(**figures_of(total_of(visible.values()))),
        unpriced_models(history, {model for model, _ in visible} | set(hidden.unpriced_models)),
    )


def _days(history: History, selection: Selection, spent: set[date]) -> list[date]:
    """A range that was asked for is shown whole, up to today."""
    if not spent:
        return []
    first, last = min(spent), max(spent)
    if selection.since_ms:
        first = history.calendar.day(selection.since_ms)
        last = max(last, history.calendar.day(min(selection.until_ms - 1, history.now_ms)))
    length = (last - first).days + 1
    return [first + timedelta(step) for step in range(length)] if length <= _MOST_DAYS else sorted(spent)


def _stack(cells: list[Cell], days: list[date], widest: int | None) -> list[Series]:
    groups = defaultdict(list)
    for cell in cells:
        groups[cell[0]].append(cell)
    keys = sorted(groups, key=lambda key: (-sum(usd or 0 for _, _, usd in groups[key]), key))
    named = keys if widest is None or len(keys) <= widest + 1 else keys[:widest]
    stack = [_series(key, groups.pop(key), days) for key in named]
    rest = [cell for group in groups.values() for cell in group]
    return [*stack, _series(None, rest, days)] if rest else stack


def _series(key: str | None, cells: Sequence[Cell], days: list[date]) -> Series:
    daily = dict.fromkeys(days, 0.0)
    for _, number, cost_usd in cells:
        daily[day_numbered(number)] += cost_usd or 0
    is_priced = not cells or any(cost_usd is not None for _, _, cost_usd in cells)
    total_usd = round(sum(daily.values()), 9) if is_priced else None
    return Series(key, total_usd, [round(cost_usd, 9) for cost_usd in daily.values()])
