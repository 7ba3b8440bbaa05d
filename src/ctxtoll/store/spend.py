"""Summing and pricing the ledger. Every figure of spend in every report comes through here.

The queries also run on a team database, so they keep to SQL that SQLite and PostgreSQL share.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from msgspec import Struct

from ctxtoll.core.calendar import QUARTER_MS, Calendar
from ctxtoll.core.prices import NEVER, USUAL_RATIOS, WEB_SEARCH_USD, Price, PriceTable
from ctxtoll.core.units import DAY_MS, HOUR_MS
from ctxtoll.store.ledger import Ledger
from ctxtoll.store.writer import IS_LONG

BY_SESSION = "session_id"
BY_MODEL = "model"
BY_BRANCH = "branch"
BY_PROJECT = "project"
BY_TIME = "at_ms"
# Only a team database has these two.
BY_MEMBER = "member"
BY_MACHINE = "machine"
TEAM_GROUPINGS = (BY_MEMBER, BY_MACHINE)

_SUMS = "sum(input), sum(output), sum(write), sum(write_1h), sum(read), sum(searches)"


class Selection(Struct, frozen=True):
    """The requests from `since_ms` up to but not including `until_ms`, in these projects and sessions or in all."""

    since_ms: int = 0
    until_ms: int = NEVER
    projects: tuple[str, ...] | None = None
    session_ids: tuple[str, ...] | None = None
    members: tuple[str, ...] | None = None
    machines: tuple[str, ...] | None = None

    def as_sql(self) -> tuple[str, list[str]]:
        """A condition on a table with `at_ms` and `session_id`, and its parameters."""
        conditions = ["1 = 1"]
        parameters: list[str] = []
        if self.since_ms:
            conditions.append(f"at_ms >= {self.since_ms:d}")
        if self.until_ms != NEVER:
            conditions.append(f"at_ms < {self.until_ms:d}")
        for condition, wanted in [
            ("session_id IN (SELECT id FROM sessions WHERE coalesce(project, '') IN ({}))", self.projects),
            ("session_id IN ({})", self.session_ids),
            ("member IN ({})", self.members),
            ("machine IN ({})", self.machines),
        ]:
            if wanted is not None:
                conditions.append(condition.format(", ".join("?" * len(wanted))) if wanted else "1 = 0")
                parameters += wanted
        return " AND ".join(conditions), parameters


class Tally(Struct, gc=False):
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_write_tokens: int = 0
    cache_read_tokens: int = 0
    unpriced_requests: int = 0
    input_usd: float = 0
    output_usd: float = 0
    cache_write_usd: float = 0
    cache_read_usd: float = 0
    search_usd: float = 0
    input_equivalents: float = 0
    first_ms: int = NEVER
    last_ms: int = 0

    @property
    def priced_usd(self) -> float:
        return self.input_usd + self.output_usd + self.cache_write_usd + self.cache_read_usd + self.search_usd

    @property
    def cost_usd(self) -> float | None:
        """None where nothing has a price: unknown is not free."""
        return None if 0 < self.requests == self.unpriced_requests else round(self.priced_usd, 9)

    def add(self, other: "Tally") -> None:
        self.requests += other.requests
        self.input_tokens += other.input_tokens
        self.output_tokens += other.output_tokens
        self.cache_write_tokens += other.cache_write_tokens
        self.cache_read_tokens += other.cache_read_tokens
        self.unpriced_requests += other.unpriced_requests
        self.input_usd += other.input_usd
        self.output_usd += other.output_usd
        self.cache_write_usd += other.cache_write_usd
        self.cache_read_usd += other.cache_read_usd
        self.search_usd += other.search_usd
        self.input_equivalents += other.input_equivalents
        self.first_ms = min(self.first_ms, other.first_ms)
        self.last_ms = max(self.last_ms, other.last_ms)


def total_of(tallies: Iterable[Tally]) -> Tally:
    total = Tally()
    for tally in tallies:
        total.add(tally)
    return total


def history_span(ledger: Ledger, table: str = "quarters") -> tuple[int, int] | None:
    """The first and the last quarter hour with a request."""
    first_ms, last_ms = ledger.execute(
        f"SELECT (SELECT min(at_ms) FROM {table}), (SELECT max(at_ms) FROM {table})"
    ).fetchone()
    return None if first_ms is None else (first_ms, last_ms)


def active_hours(ledger: Ledger) -> list[int]:
    """The start of each hour with a request, in order."""
    return [ms for (ms,) in ledger.execute(f"SELECT DISTINCT at_ms - at_ms % {HOUR_MS} FROM quarters ORDER BY 1")]


def by_day(ledger: Ledger, calendar: Calendar, table: str = "quarters") -> str:
    """A grouping by local day, numbered from the epoch."""
    (_, first_offset), *changes = calendar.offsets(*(history_span(ledger, table) or (DAY_MS, DAY_MS)))
    cases = "".join(f" WHEN at_ms >= {from_ms} THEN {offset_ms}" for from_ms, offset_ms in reversed(changes))
    return f"(at_ms + {f'CASE{cases} ELSE {first_offset} END' if cases else first_offset}) / {DAY_MS}"


def sum_spend(
    ledger: Ledger,
    prices: PriceTable,
    selection: Selection,
    *groups: str,
    to_the_ms: bool = False,
    sums: str = "lane_quarters",
) -> dict[tuple[Any, ...], Tally]:
    """A tally for each value of the groups.

    Time is cut at quarter hours, from the `sums` kept ready, unless `to_the_ms` asks for the requests themselves.
    """
    where, parameters = selection.as_sql()
    if to_the_ms:
        source, columns = "requests JOIN lanes ON lanes.id = lane", f"{IS_LONG}, min(at_ms), max(at_ms), count(*)"
        where += f" AND lane IN (SELECT lane FROM quarters WHERE at_ms > {selection.since_ms - QUARTER_MS})"
    else:
        source, columns = sums, "long, min(first_ms), max(last_ms), sum(requests)"
    size = len(groups)
    rows = ledger.execute(
        f"SELECT {''.join(f'{group}, ' for group in groups)} model, fast, us_only, {columns}, {_SUMS} "
        f"FROM {source} WHERE {where} "
        f"GROUP BY {', '.join(str(position + 1) for position in range(size + 4))}",
        parameters,
    )
    tallies: dict[tuple[Any, ...], Tally] = {}
    for row in rows.fetchall():
        tally = _priced(prices, row[size:])
        if (earlier := tallies.setdefault(row[:size], tally)) is not tally:
            earlier.add(tally)
    return tallies


_rates_of = lru_cache(maxsize=1024)(Price.rates)


def _priced(prices: PriceTable, row: Sequence[Any]) -> Tally:
    model, fast, us_only, long, first_ms, last_ms, requests, fresh, output, write, write_1h, read, searches = row
    tally = Tally(requests, fresh, output, write, read, first_ms=first_ms, last_ms=last_ms)
    if price := prices.find(model):
        costs = _rates_of(price, fast, us_only, long).split(fresh, output, write, write_1h, read)
        tally.input_usd, tally.output_usd, tally.cache_write_usd, tally.cache_read_usd = costs
        tally.search_usd = searches * WEB_SEARCH_USD
        tally.input_equivalents = price.input_equivalents(tally.priced_usd)
    else:
        tally.unpriced_requests = requests
        tally.input_equivalents = sum(USUAL_RATIOS.split(fresh, output, write, write_1h, read))
    return tally
