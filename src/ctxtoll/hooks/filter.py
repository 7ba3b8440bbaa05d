"""Shortens a Bash result on its way into the context. A fault leaves no answer, so the client sends the original."""

from ctxtoll.filter.limits import CLIENT_PREVIEW_CHARS, LONGEST_CHARS, SHORTEST_CHARS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def run(payload: "dict[str, Any]") -> "dict[str, Any] | None":
    # No hook may change a failure, so the mod brings those here.
    if "error" in payload:
        text = _filtered(payload, payload["error"])
        return {"error": text} if text else None
    response = payload["tool_response"]
    if response.get("isImage") or response.get("backgroundTaskId"):
        return None
    # With these two keys the client would wrap the answer as a preview, and cut it again.
    saved_path, _ = response.pop("persistedOutputPath", None), response.pop("persistedOutputSize", None)
    output, past_limit = response["stdout"], 0
    if saved_path:
        past_limit = len(output)  # The client hands over as much as its limit, which the user may have set.
        with open(saved_path, encoding="utf-8", errors="replace", newline="") as file:
            output = file.read(LONGEST_CHARS + 1)
    if not (text := _filtered(payload, output, past_limit)):
        return None
    return {"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": response | {"stdout": text}}}


def _filtered(payload: "dict[str, Any]", output: str, past_limit: int = 0) -> str | None:
    if len(output) < SHORTEST_CHARS:
        return None
    from ctxtoll.filter.choice import LeftAlone
    from ctxtoll.filter.rules import load_rules
    from ctxtoll.filter.shorten import last_line, shorten

    try:
        text, rule = shorten(payload["tool_input"]["command"], output, load_rules(), past_limit)
    except LeftAlone:
        return None
    from ctxtoll.files.journal import record
    from ctxtoll.store import stash

    entry = stash.put(output)  # On disk before any text names it.
    text += last_line(stash.hint(entry))
    # In characters, because only the request that follows says which model counts the tokens.
    record(
        "filter",
        payload.get("session_id", ""),
        payload.get("agent_id") or "",
        entries=[entry],
        rule=rule,
        chars_before=CLIENT_PREVIEW_CHARS if past_limit else len(output),
        chars_after=len(text),
    )
    return text
