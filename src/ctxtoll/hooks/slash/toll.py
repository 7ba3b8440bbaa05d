"""Show what this session costs, and what its next turn will, with no model request."""

from ctxtoll.ingest.history import use_history
from ctxtoll.reports.toll import toll
from ctxtoll.terminal.slash import toll_text


def answer(session_id: str, arguments: str) -> str:
    return toll_text(use_history(lambda history: toll(history, session_id)))
