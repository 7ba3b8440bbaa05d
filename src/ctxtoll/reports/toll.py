"""One session at a glance: its context, its next turn, its spend and its standing with the guard."""

from msgspec import Struct

from ctxtoll.files.state import read_state
from ctxtoll.ingest.history import History
from ctxtoll.install.record import read_record
from ctxtoll.live.budget import budget_warnings
from ctxtoll.live.guard_status import Standing, standing
from ctxtoll.live.watch import Snapshot, Watched, watch
from ctxtoll.store.sessions import load_session
from ctxtoll.store.spend import Selection, Tally, sum_spend, total_of


class Toll(Struct, frozen=True):
    machine: Snapshot
    session: Watched
    spent: Tally
    by_agents: Tally
    droppable_tokens: int
    guard: Standing | None
    budget_warnings: list[str]


def toll(history: History, session_id: str) -> Toll | None:
    """None before the session's first request."""
    by_thread = sum_spend(history.ledger, history.prices, Selection(session_ids=(session_id,)), "agent_id")
    last_ms = load_session(history.ledger, session_id).last_ms
    machine = watch(history, history.now_ms - last_ms if last_ms else 0)
    row = next((row for row in machine.sessions if row.session_id == session_id), None)
    if not row or not (by_thread or row.context_tokens):
        return None
    return Toll(
        machine,
        row,
        spent=total_of(by_thread.values()),
        by_agents=total_of(tally for (agent_id,), tally in by_thread.items() if agent_id),
        droppable_tokens=read_state(f"droppable-{session_id}").get("tokens", 0),
        guard=standing(history, session_id) if "guard" in read_record().features else None,
        budget_warnings=budget_warnings(history),
    )
