"""Finding the transcript that a user means."""

import os

from msgspec import Struct

from ctxtoll.core.errors import CtxtollError
from ctxtoll.store.ledger import Ledger
from ctxtoll.store.sessions import find_session, load_sessions, load_threads, name_of, transcript_path


class Candidate(Struct, frozen=True):
    session_id: str
    name: str
    project: str
    last_ms: int
    context_tokens: int
    bytes: int
    path: str


def transcript_of(ledger: Ledger, text: str) -> str:
    """The path of the session with this id, prefix or name."""
    session = find_session(ledger, text)
    path = transcript_path(ledger, session.id)
    if not path or not os.path.isfile(path):
        hint = f"If it was ever distilled, `ctxtoll distill --restore {session.id}` brings it back."
        raise CtxtollError(f"The transcript of session {session.id} is gone.", hint)
    return path


def recent_sessions(ledger: Ledger, limit: int = 15) -> list[Candidate]:
    candidates: list[Candidate] = []
    for session in sorted(load_sessions(ledger).values(), key=lambda session: -session.last_ms):
        if len(candidates) < limit and (path := transcript_path(ledger, session.id)) and os.path.isfile(path):
            context = sum(thread.context_tokens for thread in load_threads(ledger, session.id) if not thread.agent_id)
            names = session.id, name_of(session), session.project or ""
            candidates.append(Candidate(*names, session.last_ms, context, os.path.getsize(path), path))
    return candidates
