"""What is known of spend apart from the responses in transcripts: the hand-over from `sources` to `store`."""

from msgspec import Struct

# The source of spend that the client's own total includes and that nothing else explains.
UNATTRIBUTED = "unattributed"
UNNAMED_SOURCE = "unknown"


class Event(Struct, gc=False):
    """One request, as telemetry or the client's record of compactions reports it. `write` includes `write_1h`."""

    key: str
    has_request_id: bool
    session_id: str
    at_ms: int
    source: str
    model: str
    version: str
    fast: bool
    us_only: bool
    input: int
    output: int
    write: int
    write_1h: int
    read: int
    searches: int
    from_telemetry: bool


class CostRecord(Struct, gc=False):
    """The client's running total for a session, written when one of its processes ended.

    It has no time of its own. `at_ms` is that of the last response before it, and `resumed_ms` of the next record.
    """

    session_id: str
    start_ms: int
    at_ms: int
    resumed_ms: int
    # Per model: input, output, write, one-hour write (None from clients that do not say), read, searches.
    models: dict[str, tuple[int, int, int, int | None, int, int]]


def key_without_request_id(session_id: str, source: str, counts: tuple[int, ...], occasion: str) -> str:
    """A key for a request that a gateway left unnamed.

    A compaction is reported twice, at slightly different times, so its counts alone must name it.
    """
    return ":".join([session_id, source, *map(str, counts), "" if source == "compact" else occasion])
