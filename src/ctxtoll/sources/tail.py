"""The latest responses in a session's transcripts, for hooks that cannot wait for the ledger. Light enough for them.

It counts as `requests` does, but without msgspec, whose import alone would take longer than a hook may.
"""

import json
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_FIRST_REACH_BYTES = 1 << 16
_MAX_REACH_BYTES = 1 << 25
_INPUT_FIELDS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def context_of(usage: "dict[str, Any]") -> int:
    steps = [step for step in usage.get("iterations") or () if step.get("type") == "message"]
    return sum(int((steps[-1] if len(steps) > 1 else usage).get(name) or 0) for name in _INPUT_FIELDS)


def _counts(usage: "dict[str, Any]") -> tuple[int, int, int, int, int]:
    """As `Rates.split` takes them."""
    fresh, write, read = (int(usage.get(name) or 0) for name in _INPUT_FIELDS)
    split = usage.get("cache_creation") or {}
    write_1h = int(split.get("ephemeral_1h_input_tokens") or 0)
    write = max(write, write_1h + int(split.get("ephemeral_5m_input_tokens") or 0))
    return fresh, int(usage.get("output_tokens") or 0), write, write_1h, read


def _time_ms(stamp: str) -> int:
    """Of a UTC time as the client writes it. Importing datetime would cost a tenth of the hook."""
    year, month = divmod(int(stamp[:4]) * 12 + int(stamp[5:7]) - 3, 12)  # Years from March end in their leap day.
    days = 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + int(stamp[8:10]) - 719_469
    seconds = float(stamp[17:].partition("+")[0].rstrip("Z"))
    return ((days * 24 + int(stamp[11:13])) * 60 + int(stamp[14:16])) * 60_000 + round(seconds * 1000)


class Response:
    """`parts` has the model and counts of the reply, then those of each advisor that it consulted."""

    def __init__(self, record: "dict[str, Any]") -> None:
        message = record["message"]
        usage = message["usage"]
        self.at_ms = _time_ms(record["timestamp"])
        self.context_tokens = context_of(usage)
        # With the size, because a relay may give every response one id.
        self.key = (
            f"{(message.get('id') or record.get('requestId') or record['timestamp'])[-16:]}:{self.context_tokens}"
        )
        self.finished = message.get("stop_reason") in ("end_turn", "stop_sequence", "refusal")
        self.copied = record.get("requestSessionId") not in (None, record.get("sessionId"))
        self.fast, self.us_only = usage.get("speed") == "fast", usage.get("inference_geo") == "us"
        self.searches = int((usage.get("server_tool_use") or {}).get("web_search_requests") or 0)
        advisors = [step for step in usage.get("iterations") or () if step.get("type") == "advisor_message"]
        self.parts = [(str(message.get("model")), _counts(usage))]
        self.parts += [(str(step.get("model")), _counts(step)) for step in advisors]


def _responses(lines: list[bytes]) -> "Iterator[Response]":
    for line in lines:
        if b'"usage"' in line and b'"assistant"' in line:
            try:
                record = json.loads(line.decode("utf-8", "replace").lstrip("\ufeff"))
                record = record["data"]["message"] if record["type"] == "progress" else record
                if record["type"] == "assistant" and (found := Response(record)).context_tokens and not found.copied:
                    yield found
            except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
                continue


def read_tail(path: str, offset: int, since_ms: int) -> tuple[list[Response], int]:
    """The responses after an offset, and the offset to go on from. It reads back no further than `since_ms` needs."""
    with open(path, "rb", buffering=0) as file:
        size, reach = os.fstat(file.fileno()).st_size, _FIRST_REACH_BYTES
        offset = offset if offset <= size else 0
        while True:
            start = file.seek(max(offset, size - reach))
            *lines, unfinished = file.read(size - start).split(b"\n")
            found = list(_responses(lines))
            if start == offset or reach >= _MAX_REACH_BYTES or (found and found[0].at_ms <= since_ms):
                return [response for response in found if response.at_ms > since_ms], size - len(unfinished)
            reach *= 8


def _agents_folder(transcript: str) -> str:
    return os.path.join(transcript.removesuffix(".jsonl"), "subagents")


def changed_transcripts(transcript: str, since_ms: int) -> "Iterator[tuple[str, str, int]]":
    """The agent id, path and size of each of a session's transcripts that was written to since then."""
    paths = [("", transcript)]
    for folder, _, names in os.walk(_agents_folder(transcript)):
        paths += [(name[6:-6], f"{folder}/{name}") for name in names if name[:6] == "agent-" and name[-6:] == ".jsonl"]
    for agent_id, path in paths:
        try:
            status = os.stat(path)
        except OSError:
            continue
        if status.st_mtime * 1000 > since_ms:
            yield agent_id, path, status.st_size


def agent_meta_path(transcript: str, agent_id: str) -> str:
    """Its `toolUseId` names the call that launched the agent."""
    return os.path.join(_agents_folder(transcript), f"agent-{agent_id}.meta.json")
