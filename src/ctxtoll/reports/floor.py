"""The context at each session's first reply, and what those tokens cost on every request after it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise

from msgspec import Struct

from ctxtoll.core.calendar import QUARTER_MS, week_start
from ctxtoll.core.units import folder_name, tokens
from ctxtoll.ingest.history import History
from ctxtoll.reports.query import Query, select
from ctxtoll.sources.switches import client_of, version_of
from ctxtoll.store.floors import load_floors, settle_floors, sum_floor_spend
from ctxtoll.store.spend import Tally, sum_spend, total_of

# A smaller gap may be no more than a longer first prompt.
_NOTABLE_TOKENS, _NOTABLE_SHARE = 3000, 0.15
_ENOUGH_SESSIONS = 3
_PLACES = {"terminal": "in the terminal", "editor": "in the editor", "desktop": "in the desktop app"}


class SessionFloor(Struct, frozen=True, gc=False, omit_defaults=True):
    """A fork or a distilled copy has its original's floor, marked `inherited`, and stays out of the statistics."""

    session_id: str
    entrypoint: str | None
    floor_tokens: int
    client: str
    project: str
    version: str
    at_ms: int
    inherited: bool
    cost_usd: float | None
    member: str | None = None
    machine: str | None = None


class Spread(Struct, frozen=True):
    key: str
    sessions: int
    min_tokens: int
    median_tokens: int
    max_tokens: int
    cost_usd: float | None


class FloorReport(Struct, frozen=True):
    """`cost_usd` is for all selected requests, subagents' included, and `cost_share` its part of their cost."""

    sessions: list[SessionFloor]
    overall: Spread | None
    subagents: Spread | None
    by_client: list[Spread]
    by_project: list[Spread]
    by_version: list[Spread]
    by_week: list[Spread]
    by_member: list[Spread]
    by_machine: list[Spread]
    findings: list[str]
    unmeasured_sessions: int
    cost_usd: float | None
    cost_share: float | None
    unpriced_requests: int


def floor_report(history: History, query: Query) -> FloorReport:
    ledger, selection = history.ledger, select(history, query)
    if not history.is_team:
        settle_floors(ledger)
    floors = load_floors(ledger, selection, history.is_team)
    spend = sum_floor_spend(ledger, history.prices, selection)
    sessions = [
        SessionFloor(
            floor.session_id,
            floor.entrypoint or None,
            floor.tokens,
            client_of(floor.entrypoint),
            floor.project,
            floor.version or "unknown",
            floor.at_ms,
            bool(floor.inherited),
            tally.cost_usd if (tally := spend.get((floor.session_id, 0))) else 0,
            floor.member,
            floor.machine,
        )
        for floor in floors
        if floor.tokens and not floor.subagent
    ]

    @cache
    def week(quarter: int) -> str:
        return week_start(history.calendar.day(quarter * QUARTER_MS), history.config.start_of_week).isoformat()

    agents = [floor.tokens for floor in floors if floor.subagent and floor.tokens and not floor.inherited]
    agents_usd = total_of(tally for (_, subagent), tally in spend.items() if subagent).cost_usd
    paid = total_of(spend.values())
    all_usd = sum_spend(ledger, history.prices, selection).get((), Tally()).priced_usd
    return FloorReport(
        sessions,
        next(iter(_spreads(sessions, lambda _: "all")), None),
        _spread("subagents", agents, agents_usd) if agents else None,
        sorted(_spreads(sessions, lambda session: session.client), key=lambda spread: -spread.sessions),
        sorted(_spreads(sessions, lambda session: session.project), key=lambda spread: -(spread.cost_usd or 0)),
        sorted(_spreads(sessions, lambda session: session.version), key=lambda spread: version_of(spread.key)),
        _spreads(sessions, lambda session: week(session.at_ms // QUARTER_MS)),
        _highest_first(sessions, lambda session: session.member or "") if history.is_team else [],
        _highest_first(sessions, lambda session: session.machine or "") if history.is_team else [],
        [text for _, text in sorted(_findings(sessions), reverse=True)],
        sum(not (floor.tokens or floor.subagent) for floor in floors),
        paid.cost_usd,
        round(paid.priced_usd / all_usd, 6) if all_usd else None,
        paid.unpriced_requests,
    )


def _spread(key: str, sizes: list[int], cost_usd: float | None) -> Spread:
    sizes, middle = sorted(sizes), len(sizes) // 2
    return Spread(key, len(sizes), sizes[0], (sizes[middle] + sizes[~middle]) // 2, sizes[-1], cost_usd)


def _grouped(sessions: list[SessionFloor], key: Callable[[SessionFloor], str]) -> dict[str, list[SessionFloor]]:
    groups = defaultdict(list)
    for session in sessions:
        groups[key(session)].append(session)
    return groups


def _spreads(sessions: list[SessionFloor], key: Callable[[SessionFloor], str]) -> list[Spread]:
    spreads = []
    for name, group in _grouped(sessions, key).items():
        if sizes := [session.floor_tokens for session in group if not session.inherited]:
            costs = [session.cost_usd for session in group if session.cost_usd is not None]
            spreads.append(_spread(name, sizes, round(sum(costs), 9) if costs else None))
    return spreads


def _highest_first(sessions: list[SessionFloor], key: Callable[[SessionFloor], str]) -> list[Spread]:
    return sorted(_spreads(sessions, key), key=lambda spread: (-spread.median_tokens, spread.key))


def _is_notable(one: int, other: int) -> bool:
    return abs(one - other) >= max(_NOTABLE_TOKENS, _NOTABLE_SHARE * min(one, other))


def _findings(sessions: list[SessionFloor]) -> Iterator[tuple[tuple[bool, int], str]]:
    """Gaps between like and like, each after its rank: those between clients first, then by size."""
    for project, own in _grouped(sessions, lambda session: session.project).items():
        name = folder_name(project) or "sessions with no project"
        clients = [spread for spread in _spreads(own, lambda session: session.client) if spread.key != "unknown"]
        clients.sort(key=lambda spread: spread.median_tokens)
        for low in clients[:-1]:
            high = clients[-1]
            if _is_notable(low.median_tokens, high.median_tokens):
                gap = high.median_tokens - low.median_tokens
                text = (
                    f"On {name}, the floor is {tokens(high.median_tokens)} {_place(high.key)} and {tokens(gap)} less "
                    f"{_place(low.key)} (sessions: {high.sessions:,} and {low.sessions:,})."
                )
                yield (True, gap), text
        for client, alike in _grouped(own, lambda session: session.client).items():
            versions = [
                spread
                for spread in _spreads(alike, lambda session: session.version)
                if spread.sessions >= _ENOUGH_SESSIONS and version_of(spread.key)
            ]
            versions.sort(key=lambda spread: version_of(spread.key))
            steps = [(new.median_tokens - old.median_tokens, old, new) for old, new in pairwise(versions)]
            if steps:
                rise, old, new = max(steps, key=lambda step: abs(step[0]))
                if _is_notable(old.median_tokens, new.median_tokens):
                    text = (
                        f"On {name}, the floor {'rose' if rise > 0 else 'fell'} from {tokens(old.median_tokens)} with "
                        f"client {old.key} to {tokens(new.median_tokens)} with {new.key} {_place(client)}"
                    )
                    yield (False, abs(rise)), f"{text.rstrip()}."


def _place(client: str) -> str:
    return _PLACES.get(client) or {"headless": "in headless runs", "unknown": ""}.get(client, f"in {client}")
