"""The guard as the user sees and steers it: where each session stands, the latest trips, pausing and resuming."""

import os

from msgspec import Struct

from ctxtoll.core.units import DAY_MS, MINUTE_MS, folder_name, now_ms
from ctxtoll.files.config import Guard as Limits
from ctxtoll.files.journal_lines import read_journal
from ctxtoll.files.paths import own_path
from ctxtoll.files.settings import load_settings
from ctxtoll.files.state import read_state, write_state
from ctxtoll.ingest.history import History
from ctxtoll.install.record import read_record
from ctxtoll.live.budget import BudgetUse, budgets
from ctxtoll.live.burn import Burn, session_lock
from ctxtoll.live.guard import Guard, paused_until_ms
from ctxtoll.live.guard_words import cause
from ctxtoll.live.machine import SPAN_MS, machine_burn
from ctxtoll.store.sessions import load_session, name_of, transcript_path
from ctxtoll.store.spend import BY_SESSION, Selection, sum_spend

_TRIPS_SHOWN, _TRIPS_SINCE_MS = 8, 7 * DAY_MS


class Standing(Struct, frozen=True):
    """`state` is `calm`, `asking`, `stopping` or `lifted`. The last two hold until `until_ms`."""

    session_id: str
    name: str
    cost_usd: float
    agents: int
    agent_context_tokens: int
    state: str
    until_ms: int | None


class Trip(Struct):
    """What the guard did in one session, `times` in a row."""

    at_ms: int
    session_id: str
    name: str
    action: str
    cause: str
    times: int = 1


class GuardStatus(Struct, frozen=True):
    at_ms: int
    enabled: bool
    paused_until_ms: int | None
    limits: Limits
    machine_usd: float
    sessions: list[Standing]
    trips: list[Trip]
    budgets: list[BudgetUse]


def meter_active_sessions(history: History) -> None:
    """Count in the sessions that the ledger shows to be spending, whether or not their hooks have run."""
    lately = Selection(history.now_ms - SPAN_MS)
    for (session_id,) in sum_spend(history.ledger, history.prices, lately, BY_SESSION, to_the_ms=True):
        project = folder_name(load_session(history.ledger, session_id).project or "")
        if transcript := transcript_path(history.ledger, session_id):
            with session_lock(session_id):
                Burn(session_id, now_ms()).catch_up(transcript, project, load_settings()["prices"])


def standing(history: History, session_id: str) -> Standing:
    guard = Guard(Burn(session_id, history.now_ms), load_settings()["guard"])
    state, until_ms = "asking" if guard.holding() else "calm", None
    if guard.lifted:
        state, until_ms = "lifted", max(guard.state.get("lifted_until_ms", 0), paused_until_ms(history.now_ms))
    elif trip := guard.standing("stop"):
        state, until_ms = "stopping", trip["at_ms"] + SPAN_MS
    name, burn = name_of(load_session(history.ledger, session_id)), guard.burn
    agents = int(guard.measures()["agents"])
    return Standing(session_id, name, round(burn.cost_usd, 6), agents, burn.agent_context_tokens, state, until_ms)


def guard_status(history: History) -> GuardStatus:
    meter_active_sessions(history)
    at_ms = history.now_ms
    burning = machine_burn(at_ms)
    rows = [standing(history, session_id) for session_id in burning.keys() | _guarded_sessions()]
    return GuardStatus(
        at_ms,
        enabled="guard" in read_record().features,
        paused_until_ms=paused_until_ms(at_ms) or None,
        limits=history.config.guard,
        machine_usd=round(sum(cost for _, cost in burning.values()), 6),
        sessions=sorted((row for row in rows if row.cost_usd or row.agents or _is_news(row, at_ms)), key=_hottest),
        trips=_trips(history),
        budgets=budgets(history),
    )


def _hottest(row: Standing) -> tuple[float, str]:
    return -row.cost_usd, row.session_id


def _is_news(row: Standing, at_ms: int) -> bool:
    return row.until_ms is not None and row.until_ms != paused_until_ms(at_ms)


def _guarded_sessions() -> set[str]:
    names = os.listdir(own_path("state", ""))
    return {name[6:-5] for name in names if name.startswith("guard-") and name.endswith(".json")}


def _trips(history: History) -> list[Trip]:
    """The newest last."""
    trips: dict[tuple[str, str, int], Trip] = {}
    for line in read_journal("guard"):
        if line["at_ms"] > history.now_ms - _TRIPS_SINCE_MS:
            key = line["session_id"], line["action"], line["at_ms"] // SPAN_MS
            if key in trips:
                trips[key].times += 1
            else:
                reason = cause(line | {"measure": line["name"]}) if "name" in line else ""
                name = name_of(load_session(history.ledger, line["session_id"]))
                trips[key] = Trip(line["at_ms"], line["session_id"], name, line["action"], reason)
    return list(trips.values())[-_TRIPS_SHOWN:]


def pause(minutes: int, session_id: str | None = None) -> None:
    """Lift the limits of one session, or of all, and forget their trips."""
    if not session_id:
        write_state("guard", {"paused_until_ms": now_ms() + minutes * MINUTE_MS})
    for each in [session_id] if session_id else _guarded_sessions():
        _lift(each, minutes if session_id else 0)


def resume() -> None:
    """End the pause, and every session's consent."""
    write_state("guard", {})
    for session_id in _guarded_sessions():
        if read_state(f"guard-{session_id}").get("lifted_until_ms", 0) > now_ms():
            _lift(session_id, 0)


def _lift(session_id: str, minutes: int) -> None:
    with session_lock(session_id):
        guard = Guard(Burn(session_id, now_ms()), {})
        guard.lift(minutes)
        guard.save()
