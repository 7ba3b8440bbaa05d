"""What one stretch of a transcript adds to the ledger: the hand-over from `sources` to `store`."""

from msgspec import Struct

from ctxtoll.core.events import CostRecord, Event

# key, request_id, at_ms, output, input, write, write_1h, read, searches, context. A plain tuple, because
# hundreds of thousands cross a pipe and go straight into SQLite. `write` includes `write_1h`.
Request = tuple[str, str, int, int, int, int, int, int, int, int]

UNKNOWN_MODEL = "unknown"


class Lane(Struct, frozen=True, gc=False):
    """What a run of requests has in common. `agent_id` is empty for the main conversation."""

    session_id: str
    agent_id: str
    branch: str
    model: str
    fast: bool
    us_only: bool


class Thread(Struct, gc=False):
    """Where one conversation, the main one or a subagent's, stood at the end of the stretch."""

    session_id: str
    agent_id: str
    at_ms: int
    context_tokens: int
    compacted: bool = False
    finished: bool = False
    model: str | None = None
    fast: bool | None = None
    cache_seconds: int | None = None


class Opening(Struct, gc=False):
    """A conversation's first response in the stretch. The key is empty if a compaction came before any."""

    agent_id: str
    first: Request
    version: str
    entrypoint: str


class Session(Struct, gc=False):
    """A session's names. A field that the stretch does not mention is None."""

    id: str
    project: str | None = None
    title: str | None = None
    custom_title: str | None = None
    entrypoint: str | None = None
    version: str | None = None
    last_ms: int = 0


class Cursor(Struct, gc=False):
    """How far a file has been read, and how to tell that it is still the same file."""

    path: str
    stamp: str = ""
    offset: int = 0
    fingerprint: int = 0
    skipped_lines: int = 0
    began_ms: int = 0
    strange_replies: int = 0


class Reading(Struct, gc=False):
    cursor: Cursor
    session: Session
    is_main: bool
    from_start: bool
    bytes_read: int
    requests: dict[Lane, list[Request]]
    threads: list[Thread]
    # The session that the file is named after. Some clients' forks begin with lines that name their parent.
    file_session_id: str = ""
    began_ms: int = 0
    openings: list[Opening] = []
    cost_records: list[CostRecord] = []
    events: list[Event] = []
