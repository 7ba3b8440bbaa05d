"""The one small file through which each window learns what the others are burning. Light enough for hooks."""

from ctxtoll.core.units import MINUTE_MS
from ctxtoll.files.state import read_state, state_path, write_state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

SPAN_MS = 10 * MINUTE_MS
_SLOT_MS = 15_000


def is_recent(at_ms: float, now_ms: int, span_ms: int = SPAN_MS) -> bool:
    """A time well ahead was noted before the clock was set back, and would otherwise never expire."""
    return -MINUTE_MS < now_ms - at_ms < span_ms


def machine_burn(now_ms: int) -> dict[str, tuple[str, float]]:
    """The project and the last ten minutes' dollars of each session that spent any."""
    return {
        session_id: (entry["project"], cost_usd)
        for session_id, entry in read_state("burn").items()
        if (cost_usd := sum(cost for at_ms, cost in entry["slots"] if is_recent(at_ms, now_ms)))
    }


def publish_burn(session_id: str, project: str, spent: "Iterable[Sequence[float]]", now_ms: int) -> None:
    """`spent` has the time and the dollars of each of the session's recent responses."""
    from ctxtoll.files.lock import Lock  # The status line only reads.

    slots: dict[float, float] = {}
    for at_ms, cost_usd in spent:
        slot = at_ms - at_ms % _SLOT_MS
        slots[slot] = round(slots.get(slot, 0) + cost_usd, 6)
    try:
        with Lock(state_path("burn.lock"), 2):
            sessions = {key: entry for key, entry in read_state("burn").items() if is_recent(entry["at_ms"], now_ms)}
            project = project or sessions.get(session_id, {}).get("project", "")
            sessions[session_id] = {"project": project, "at_ms": now_ms, "slots": list(slots.items())}
            write_state("burn", sessions)
    except OSError:
        pass  # The session's next response tries again.
