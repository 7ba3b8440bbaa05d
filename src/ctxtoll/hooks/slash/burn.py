"""Show this machine's burn and its sessions, with no model request."""

from ctxtoll.ingest.history import use_history
from ctxtoll.live.watch import watch
from ctxtoll.terminal.slash import burn_text


def answer(session_id: str, arguments: str) -> str:
    return burn_text(use_history(watch))
