"""Shrink this session and keep every word of the conversation, with no model request."""

from ctxtoll.core.errors import CtxtollError
from ctxtoll.distill.choosing import transcript_of
from ctxtoll.distill.report import Rules
from ctxtoll.distill.session import distill
from ctxtoll.ingest.history import use_history
from ctxtoll.terminal.distill import distillation_text


def answer(session_id: str, arguments: str) -> str:
    return write_copy(session_id, arguments, ["deep", "basic"])


def write_copy(session_id: str, arguments: str, levels: list[Rules]) -> str:
    """The arguments may name one of `levels`, of which the first is the default, and ask for a dry run."""
    words = set(arguments.lower().replace("--", " ").replace("=", " ").split()) - {"rules"}
    if unknown := words - {*levels, "dry-run"}:
        choices = ", ".join([*levels[1:], "dry-run"])
        raise CtxtollError(f"Unknown argument {min(unknown)!r}.", f"Give none, or: {choices}.")
    try:
        path = use_history(lambda history: transcript_of(history.ledger, session_id))
    except CtxtollError as error:
        raise CtxtollError("This session has no saved conversation to shrink yet.", str(error)) from None
    report = distill(path, next((level for level in levels if level in words), levels[0]), "dry-run" in words)
    return distillation_text(report) + (f"\n\nOr go on in it here: /resume {report.session_id}" if report.path else "")
