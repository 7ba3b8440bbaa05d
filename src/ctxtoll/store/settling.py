"""Sums that only `hidden` and `floor` need are worked out when they are asked for, so that reading stays quick."""

from collections.abc import Callable

from ctxtoll.store.ledger import Ledger

HIDDEN, FLOOR = "hidden", "floor"


def unsettled(topic: str) -> str:
    """The marked sessions, for use after IN."""
    return f"(SELECT session_id FROM unsettled WHERE topic = '{topic}')"


def settle(ledger: Ledger, topic: str, work: Callable[[], None]) -> None:
    """Run `work` if any session is marked, and clear the marks in the same commit."""
    if ledger.execute(f"SELECT {unsettled(topic)}").fetchone()[0] is not None:
        with ledger:
            ledger.execute("BEGIN IMMEDIATE")
            work()
            ledger.execute("DELETE FROM unsettled WHERE topic = ?", [topic])
