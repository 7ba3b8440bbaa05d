"""One look at the machine: its burn, and every session that is open or was lately active."""

from collections import defaultdict

import msgspec
from msgspec import Struct, field

from ctxtoll.core.prices import USUAL_RATIOS
from ctxtoll.core.reading import Session, Thread
from ctxtoll.core.units import HOUR_MS, MINUTE_MS
from ctxtoll.files.paths import client_folders
from ctxtoll.files.state import read_state
from ctxtoll.ingest.history import History
from ctxtoll.live.window import window_of
from ctxtoll.sources.folders import project_of
from ctxtoll.sources.processes import ClientProcess, client_processes
from ctxtoll.store.sessions import load_session, load_sessions, load_threads
from ctxtoll.store.spend import BY_SESSION, Selection, sum_spend

RECENT_MS = 30 * MINUTE_MS
SHORT_MS, LONG_MS = 10 * MINUTE_MS, 5 * HOUR_MS
WARM_BURN, HOT_BURN = 1_000_000, 3_000_000
# An agent that was cut off never says so. One silent for this long is no longer counted.
_AGENT_SILENCE_MS = 5 * MINUTE_MS


class Burn(Struct, frozen=True):
    """In input-equivalents."""

    short: int = field(name="10m")
    long: int = field(name="5h")


class Limit(Struct, frozen=True):
    used_percentage: float
    resets_at: float


class Quota(Struct, frozen=True):
    """What the client last told the status line."""

    at_ms: int
    five_hour: Limit | None = None
    seven_day: Limit | None = None


class Watched(Struct, frozen=True):
    session_id: str
    name: str
    project: str | None
    state: str
    status: str | None
    current: bool
    model: str | None
    last_ms: int
    context_tokens: int
    context_estimated: bool
    window_tokens: int
    window_known: bool
    compacts_at_tokens: int
    cache_warm_until_ms: int | None
    next_turn_usd: float | None
    next_turn_input_equivalents: int
    subagents: int
    burn: Burn
    burn_share: float


class Snapshot(Struct, frozen=True):
    at_ms: int
    burn: Burn
    burn_level: str
    # Each ten minutes of the last five hours, oldest first.
    burn_series: list[int]
    hottest: str | None
    quota: Quota | None
    sessions: list[Watched]


def watch(history: History, recent_ms: int = RECENT_MS) -> Snapshot:
    """Sessions come largest first."""
    now_ms, ledger = history.now_ms, history.ledger
    series = [0.0] * (LONG_MS // SHORT_MS)
    burns: defaultdict[str, list[float]] = defaultdict(lambda: [0, 0])
    lately = Selection(now_ms - LONG_MS + 1, now_ms + MINUTE_MS)
    by_age = f"({now_ms} - at_ms) / {SHORT_MS}"
    for (session_id, age), tally in sum_spend(
        ledger, history.prices, lately, BY_SESSION, by_age, to_the_ms=True
    ).items():
        series[-1 - age] += tally.input_equivalents
        burns[session_id][0] += tally.input_equivalents if age == 0 else 0
        burns[session_id][1] += tally.input_equivalents
    burn = Burn(round(series[-1]), round(sum(series)))

    processes = client_processes(client_folders())
    sessions = load_sessions(ledger, max(now_ms - recent_ms, 1))
    live = {id for id, (_, state) in processes.items() if state == "live"}
    burning = {id for id, (short, _) in burns.items() if short}
    sessions |= {id: load_session(ledger, id) for id in (live | burning) - set(sessions)}
    current_id = read_state("pointer").get("session_id")
    rows = []
    for session in sessions.values():
        process, state = processes.get(session.id, (None, "unknown"))
        own = Burn(*map(round, burns.get(session.id, (0, 0))))
        share = own.short / burn.short if burn.short else 0
        rows.append(_row(history, session, process, state, session.id == current_id, own, share))
    rows.sort(key=lambda row: (-row.context_tokens, row.session_id))
    level = "hot" if burn.short >= HOT_BURN else "warm" if burn.short >= WARM_BURN else "calm"
    hottest = max(rows, key=lambda row: row.burn.short).name if burn.short and rows else None
    return Snapshot(now_ms, burn, level, [round(value) for value in series], hottest, _quota(now_ms), rows)


def _quota(now_ms: int) -> Quota | None:
    try:
        told = msgspec.convert(read_state("quota"), Quota, strict=False)
    except msgspec.ValidationError:
        return None
    # A figure from before its reset says nothing of now.
    limits = [
        limit if limit and limit.resets_at * 1000 > now_ms else None for limit in (told.five_hour, told.seven_day)
    ]
    return Quota(told.at_ms, *limits) if any(limits) else None


def _name(session: Session, process: ClientProcess | None) -> str:
    given = process.name if process else None
    chosen = given if process and process.name_source == "user" else None
    return chosen or session.custom_title or session.title or given or session.id[:8]


def _row(
    history: History,
    session: Session,
    process: ClientProcess | None,
    state: str,
    current: bool,
    burn: Burn,
    share: float,
) -> Watched:
    now_ms = history.now_ms
    threads = load_threads(history.ledger, session.id)
    main = next((thread for thread in threads if not thread.agent_id), Thread(session.id, "", 0, 0))
    working = [one for one in threads if one.agent_id and not one.finished and now_ms - one.at_ms < _AGENT_SILENCE_MS]
    project = session.project or (project_of(process.cwd) if process and process.cwd else None)
    model, context_tokens = main.model or "", main.context_tokens
    window_tokens, known, compacts_at = window_of(history.prices, session.id, project, model, context_tokens, now_ms)

    price = history.prices.find(model)
    rates = price.rates(bool(main.fast), long=price.is_long(context_tokens, now_ms)) if price else USUAL_RATIOS
    cache_seconds = main.cache_seconds or 300
    warm_until_ms = main.at_ms + cache_seconds * 1000
    is_warm = warm_until_ms > now_ms and not main.compacted
    next_turn = context_tokens * (rates.read if is_warm else rates.write(cache_seconds))
    return Watched(
        session_id=session.id,
        name=_name(session, process),
        project=project,
        state=state,
        status=process.status if process and state == "live" else None,
        current=current,
        model=main.model,
        last_ms=session.last_ms,
        context_tokens=context_tokens,
        context_estimated=bool(main.compacted),
        window_tokens=window_tokens,
        window_known=known,
        compacts_at_tokens=compacts_at,
        cache_warm_until_ms=warm_until_ms if is_warm else None,
        next_turn_usd=round(next_turn, 6) if price else None,
        next_turn_input_equivalents=round(price.input_equivalents(next_turn) if price else next_turn),
        subagents=0 if state == "closed" else len(working),
        burn=burn,
        burn_share=round(share, 4),
    )
