"""What the status line remembers of a session between redraws, and passes on to reports. Light enough for hooks."""

from ctxtoll.files.state import read_state, write_state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SAMPLES_NEEDED, _SAMPLES_KEPT = 5, 40
# Where the client counts no requests, a session first seen this small is taken to be at its start.
_OPENING_TOKENS = 30_000
_SAME_RESET_SECONDS = 300


class Memory:
    def __init__(self, session_id: str) -> None:
        self._session_id = session_id
        self.state = read_state(f"line-{session_id}") if session_id else {}
        self._saved = repr(self.state)

    def note_request(self, context_tokens: int, mark: str, requests: int | None) -> None:
        """`mark` differs from one response to the next. `requests` is the client's count, which restarts with it."""
        state = self.state
        if not state:
            opening = requests <= 1 if requests is not None else context_tokens <= _OPENING_TOKENS
            state |= {"saw_start": opening, "turns": 0, "requests": 0}
        if requests is not None:
            state["turns"] += requests - (state["requests"] if requests >= state["requests"] else 0)
        elif context_tokens and mark != state.get("mark"):
            state["turns"] += 1
        state["requests"] = requests or 0
        if context_tokens:
            state["mark"] = mark
            if state["saw_start"]:
                state["cheapest_tokens"] = min(context_tokens, state.get("cheapest_tokens", context_tokens))

    def turns_left(self, percent: float, resets_at: float) -> int | None:
        """Until the five-hour limit, at the pace of this session's latest requests."""
        turns, samples = self.state["turns"], self.state.get("samples", [])
        if abs(resets_at - self.state.get("resets_at", 0)) > _SAME_RESET_SECONDS or (
            samples and percent < samples[-1][1]
        ):
            samples = []
        if turns and (not samples or samples[-1][0] != turns):
            samples = [*samples, [turns, percent]][-_SAMPLES_KEPT:]
        self.state |= {"samples": samples, "resets_at": resets_at}
        if len(samples) < _SAMPLES_NEEDED or (used := samples[-1][1] - samples[0][1]) <= 0:
            return None
        return round(float(max(100 - percent, 0) * (samples[-1][0] - samples[0][0]) / used))

    def turns_since(self, name: str, value: object) -> int:
        """Since `name` took this value."""
        if self.state.get(name, [None])[0] != value:
            self.state[name] = [value, self.state["turns"]]
        return int(self.state["turns"] - self.state[name][1])

    def save(self, window: "dict[str, Any]", quota: "dict[str, Any]", now_ms: int) -> None:
        """An idle redraw writes nothing, so its old quota figures never pass for fresh ones."""
        before = self.state.get("window"), self.state.get("quota")
        self.state |= {"window": window, "quota": [quota, self.state["turns"]]}
        if not self._session_id or repr(self.state) == self._saved:
            return
        if window and window != before[0]:
            write_state(f"window-{self._session_id}", window)
        # Before its first request, a session that follows /clear only repeats its elder's figures.
        if quota and self.state["quota"] != before[1] and (self.state["turns"] or not read_state("quota")):
            write_state("quota", {"at_ms": now_ms, **quota})
        write_state(f"line-{self._session_id}", self.state)  # Last: the client may kill a run, and the next redoes it.
