"""The client's bookkeeping: what a copy of a session must change, what it can do without, and what it adds."""

from collections.abc import Container

from ctxtoll.sources.rows import Row, encode, make_row, part

# Each is written again and again, and the last one says all that the others did.
NUDGES = frozenset(["attachment/task_reminder", "attachment/todo_reminder", "attachment/total_tokens_reminder"])
TYPED_MID_TURN = "attachment/queued_command"
_STATE = frozenset(["last-prompt", "mode", "permission-mode", "tools-used", "atis-latch"])
# A copy would inherit the cost and the title, and the request log repeats every text and image.
_NEVER_COPIED = frozenset(["cost-state", "custom-title", "ai-title", "agent-name"])
_REQUEST_LOG = "api-request"
_UNSENT = frozenset(
    [
        *("progress", "queue-operation", "file-history-snapshot"),
        *("system/turn_duration", "system/stop_hook_summary", "system/api_error", "system/bridge_status"),
    ]
)
_UNSENT_FIELDS = ("toolUseResult", "toolResultParts", "sourceToolAssistantUUID", "requestRef")
_PLACE_FIELDS = ("isSidechain", "agentId", "timestamp", "userType", "entrypoint", "cwd", "version", "gitBranch")
# A stale size near the limit would compact the copy at its first prompt, and counters would count it again.
_NO_USAGE = {"input_tokens": 0, "cache_creation_input_tokens": 0, "cache_read_input_tokens": 0, "output_tokens": 0}


def is_typed(row: Row) -> bool:
    return row.kind == "user" and not (row.results or row.record.get("isMeta"))


def adopt(row: Row, session_id: str) -> None:
    """Make the row part of another session, for which nothing has been spent."""
    row.dropped = row.dropped or row.kind in _NEVER_COPIED or row.kind.startswith(_REQUEST_LOG)
    for name in "sessionId", "session_id":
        if name in row.record:
            row.record[name] = session_id
    message = part(part(part(row.record, "data"), "message"), "message") if row.kind == "progress" else row.message
    if "usage" in message:
        message["usage"] = _NO_USAGE


def strip_unsent(row: Row) -> None:
    """Drop what the model never sees and resume does not need."""
    if row.kind in ("user", "assistant"):
        for name in _UNSENT_FIELDS:
            row.record.pop(name, None)
    elif row.kind == "attachment/hook_success":
        row.dropped = not (row.attachment.get("content") or row.record.get("rendered"))
    elif row.kind in _UNSENT:
        row.dropped = True


def strip_copies(row: Row) -> None:
    """Drop the fields that repeat an edited row's content. The client can send from them."""
    for name in "toolUseResult", "toolResultParts", "wireToolInputs":
        row.record.pop(name, None)


def note_row(beside: Row, session_id: str, uuid: str) -> Row:
    """An empty user message that the model is sent, but that is neither shown nor taken for a prompt."""
    place = {name: beside.record[name] for name in _PLACE_FIELDS if name in beside.record}
    message = {"role": "user", "content": []}
    own = {"parentUuid": None, "type": "user", "message": message, "isMeta": True, "uuid": uuid}
    return make_row({**own, **place, "sessionId": session_id})


def title_of(row: Row) -> tuple[int, str]:
    """The name that the row gives its session, after its rank: a title that the user chose has the highest."""
    for rank, name in (3, "customTitle"), (2, "aiTitle"), (1, "agentName"):
        if row.kind in _NEVER_COPIED and (title := row.record.get(name)):
            return rank, str(title)
    return 0, ""


def title_line(session_id: str, title: str) -> bytes:
    return encode({"type": "custom-title", "customTitle": title, "sessionId": session_id}) + b"\n"


def drop_stale_state(rows: list[Row], open_calls: Container[str]) -> None:
    last = {row.kind: row for row in rows if row.kind in _STATE}
    for row in rows:
        if row.kind == "call-started":  # It repeats the input, and matters only to a call that never ended.
            row.dropped = str(row.record.get("toolUseId")) not in open_calls
        elif last.get(row.kind, row) is not row:
            row.dropped = True
