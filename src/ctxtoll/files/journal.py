"""A line for each thing that ctxtoll did to a context or a setting. Light enough for hooks to import."""

import json
import os

from ctxtoll.core.units import now_ms
from ctxtoll.files.paths import own_path

FORMAT = 1


def journal_path() -> str:
    return own_path("journal.jsonl")


def record(
    kind: str,
    session_id: str = "",
    agent_id: str = "",
    tokens_before: int = 0,
    tokens_after: int = 0,
    entries: "list[str] | None" = None,
    **details: object,
) -> None:
    """Add a line, with no conversation text in it.

    `kind` is filter, distill, autopilot, recall, floor, hidden or guard. `entries` are the stash ids written or read.
    """
    line = {
        "format": FORMAT,
        "at_ms": now_ms(),
        "kind": kind,
        "session_id": session_id,
        "agent_id": agent_id,
        "tokens_before": tokens_before,
        "tokens_after": tokens_after,
        "entries": entries or [],
        **details,
    }
    # One write, so that hooks running side by side do not mix their lines. The first newline ends a torn one.
    with open(journal_path(), "ab", buffering=0, opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(f"\n{json.dumps(line)}\n".encode())
