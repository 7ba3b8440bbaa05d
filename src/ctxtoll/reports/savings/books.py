"""What `savings` counts in: the journal's events, and an account for each thing that removes tokens."""

from collections.abc import Iterator
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from ctxtoll.core.prices import NEVER
from ctxtoll.files.journal_lines import read_journal

FILTER, DISTILL, AUTOPILOT, FLOOR, HIDDEN, GUARD = KINDS = "filter", "distill", "autopilot", "floor", "hidden", "guard"
RECALL = "recall"

# A kind, and within it the name of a rule or a fix.
Owner = tuple[str, str]
_Size = Annotated[float, Meta(ge=0, le=1e12)]


class Event(Struct, gc=False):
    at_ms: Annotated[int, Meta(ge=0, lt=NEVER)]
    kind: str
    session_id: str = ""
    agent_id: str = ""
    tokens_before: _Size = 0
    tokens_after: _Size = 0
    chars_before: _Size = 0
    chars_after: _Size = 0
    entries: list[str] = []
    source_id: str = ""
    rule: str = ""
    name: str = ""
    reason: str = ""
    project: str = ""
    undone: bool = False
    recalled_from: Owner | None = None

    @property
    def owner(self) -> Owner:
        # The slash commands edit a running session as autopilot does, but on the user's word.
        kind = DISTILL if self.reason in ("distill", "trim-images") else self.kind
        return self.recalled_from or (kind, self.rule or self.name)


class Account(Struct):
    events: int = 0
    unmeasured_events: int = 0
    removed_tokens: float = 0
    avoided_tokens: float = 0
    recalls: int = 0
    gross_usd: float = 0
    rewrite_usd: float = 0
    recall_usd: float = 0
    priced_requests: int = 0
    unpriced_requests: int = 0


def load_events() -> list[Event]:
    return sorted(_readable_events(), key=lambda event: event.at_ms)


def _readable_events() -> Iterator[Event]:
    for line in read_journal(*KINDS, RECALL):
        try:
            yield msgspec.convert(line, Event)
        except msgspec.ValidationError:
            continue  # Damaged, like a torn line.
