"""What the ledger knows about sessions, apart from their spend."""

import os
from collections.abc import Callable, Sequence

from ctxtoll.core.errors import CtxtollError
from ctxtoll.core.reading import Session, Thread
from ctxtoll.core.units import printable
from ctxtoll.store.ledger import Ledger
from ctxtoll.store.spend import Selection


def load_sessions(ledger: Ledger, active_since_ms: int = 0) -> dict[str, Session]:
    return _load_where(ledger, "last_ms >= ?", [active_since_ms])


def load_spenders(ledger: Ledger, selection: Selection) -> dict[str, Session]:
    """The sessions with a selected request."""
    where, parameters = selection.as_sql()
    return _load_where(ledger, f"id IN (SELECT session_id FROM lane_quarters WHERE {where})", parameters)


def _load_where(ledger: Ledger, where: str, parameters: Sequence[str | int]) -> dict[str, Session]:
    query = f"SELECT id, project, title, custom_title, entrypoint, version, last_ms FROM sessions WHERE {where}"
    return {row[0]: Session(*row) for row in ledger.execute(query, parameters)}


def load_session(ledger: Ledger, session_id: str) -> Session:
    row = ledger.execute("SELECT * FROM sessions WHERE id = ?", [session_id]).fetchone()
    return Session(*row[:7]) if row else Session(session_id)


def name_of(session: Session) -> str:
    return session.custom_title or session.title or session.id[:8]


def transcript_path(ledger: Ledger, session_id: str) -> str | None:
    """Where the session's main transcript was last seen. The client may have deleted it since."""
    row = ledger.execute("SELECT path FROM sessions WHERE id = ?", [session_id]).fetchone()
    return os.fsdecode(row[0]) if row and row[0] else None


def find_session(ledger: Ledger, text: str) -> Session:
    """The one session that a user means by a transcript's path, an id, its prefix, a name or a part of one."""
    sessions = sorted(load_sessions(ledger).values(), key=lambda session: -session.last_ms)
    wanted = text.strip().casefold()
    if wanted.endswith(".jsonl"):
        wanted = os.path.basename(wanted).removesuffix(".jsonl")
    tests: list[Callable[[Session], bool]] = [
        lambda session: session.id.casefold() == wanted,
        lambda session: name_of(session).casefold() == wanted or session.id.casefold().startswith(wanted),
        lambda session: wanted in name_of(session).casefold(),
    ]
    for test in tests if wanted else []:
        match [session for session in sessions if test(session)]:
            case [only]:
                return only
            case [_, *_] as several:
                choices = "".join(f"\n  {session.id}  {printable(name_of(session))}" for session in several[:8])
                raise CtxtollError(f"{len(several)} sessions match {text!r}.", f"Name one by its id:{choices}")
    raise CtxtollError(f"No session matches {text!r}.", "`ctxtoll usage session` lists them.")


def load_threads(ledger: Ledger, session_id: str) -> list[Thread]:
    return [Thread(*row[:-1]) for row in ledger.execute("SELECT * FROM threads WHERE session_id = ?", [session_id])]


def load_projects(ledger: Ledger) -> list[str]:
    return [project for (project,) in ledger.execute("SELECT DISTINCT project FROM sessions WHERE project <> ''")]


def load_skipped_lines(ledger: Ledger) -> dict[str, int]:
    """The number of broken lines in each transcript that has any."""
    rows = ledger.execute("SELECT path, skipped_lines FROM cursors WHERE skipped_lines")
    return {os.fsdecode(path): lines for path, lines in rows}
