"""Notes the window last typed in and its size, and has the ledger kept current. The model hears nothing of it."""

import os

from ctxtoll.core.units import HOUR_MS, MINUTE_MS, now_ms
from ctxtoll.files.state import read_state, write_state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_UPDATE_EVERY_MS = 2 * MINUTE_MS
_NOT_TYPED = ("<task-notification", "<teammate-message")


def run(payload: "dict[str, Any]") -> "dict[str, Any] | None":
    if not (session_id := payload.get("session_id")):
        return None
    event, at_ms = payload.get("hook_event_name"), now_ms()
    typed = event == "UserPromptSubmit" and not (payload.get("prompt") or "").lstrip().startswith(_NOT_TYPED)
    if typed or event == "SessionStart":  # After /clear or /resume, the same window holds another session.
        _point_at(session_id, at_ms)
    if window_tokens := (payload.get("context_window") or {}).get("context_window_size"):
        window = {"model": payload.get("model") or "", "window_tokens": window_tokens}
        if window != read_state(f"window-{session_id}"):
            write_state(f"window-{session_id}", window)
    # An ending session does not wait its turn: no later hook may come before the client deletes its transcript.
    if event == "SessionEnd" or abs(at_ms - read_state("update").get("at_ms", 0)) > _UPDATE_EVERY_MS:
        from ctxtoll.install.launch import start_in_background

        write_state("update", {"at_ms": at_ms})
        start_in_background("update")
    return _budget_news(at_ms) if typed else None


def _point_at(session_id: str, at_ms: int) -> None:
    attended = os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") != "0"
    last = {} if attended else read_state("pointer")
    if not last.get("attended") or at_ms - last["at_ms"] > HOUR_MS:  # A script does not take it from a person.
        write_state("pointer", {"session_id": session_id, "at_ms": at_ms, "attended": attended})


def _budget_news(at_ms: int) -> "dict[str, Any] | None":
    """Each warning once a day, and again when it gets worse."""
    budget = read_state("budget")
    if budget.get("until_ms", 0) <= at_ms:
        return None
    told = read_state("budget-told")
    if not (news := [text for key, text in budget["warnings"].items() if told.get(key) != budget["until_ms"]]):
        return None
    write_state("budget-told", dict.fromkeys(budget["warnings"], budget["until_ms"]))
    return {"systemMessage": "\n".join(f"ctxtoll: {text}" for text in news)}
