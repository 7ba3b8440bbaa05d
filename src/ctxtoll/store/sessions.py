"""What the ledger knows about sessions, apart from their spend."""

import os

from ctxtoll.core.reading import Session, Thread
from ctxtoll.store.ledger import Ledger


def load_sessions(ledger: Ledger, active_since_ms: int = 0) -> dict[str, Session]:
    rows = ledger.execute(
        "SELECT id, project, title, custom_title, entrypoint, version, last_ms FROM sessions WHERE last_ms >= ?",
        [active_since_ms],
    )
    return {row[0]: Session(*row) for row in rows}


def load_session(ledger: Ledger, session_id: str) -> Session:
    row = ledger.execute("SELECT * FROM sessions WHERE id = ?", [session_id]).fetchone()
    return Session(*row[:7]) if row else Session(session_id)


def name_of(session: Session) -> str:
    return session.custom_title or session.title or session.id[:8]


def load_threads(ledger: Ledger, session_id: str) -> list[Thread]:
    return [Thread(*row[:-1]) for row in ledger.execute("SELECT * FROM threads WHERE session_id = ?", [session_id])]


def load_projects(ledger: Ledger) -> list[str]:
    return [project for (project,) in ledger.execute("SELECT DISTINCT project FROM sessions WHERE project <> ''")]


def load_skipped_lines(ledger: Ledger) -> dict[str, int]:
    """The number of broken lines in each transcript that has any."""
    rows = ledger.execute("SELECT path, skipped_lines FROM cursors WHERE skipped_lines")
    return {os.fsdecode(path): lines for path, lines in rows}
