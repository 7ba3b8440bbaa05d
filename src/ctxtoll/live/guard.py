"""The guard's decisions: whether an agent may start, and whether one may go on. Light enough for hooks to import."""

from ctxtoll.core.units import MINUTE_MS
from ctxtoll.files.state import read_state, write_state
from ctxtoll.live.burn import Burn
from ctxtoll.live.machine import SPAN_MS, is_recent, machine_burn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MEASURES = ("session_usd", "machine_usd", "agents", "agent_burst", "agent_context_tokens", "agent_tokens_per_minute")
_BURST_MS = 30_000
# An agent's size shows only with its first reply, which is its dearest. So many may start before any size is known.
_UNSEEN_AGENTS = 5
_SIZES_AWAITED_MS = 8000
# The reply that made a call may not be on disk yet. So only a second new reply shows that an agent read a refusal.
_REPLIES_TO_END = 2
# For an agent whose transcript cannot be read: more refusals than one reply is likely to hold.
_REFUSALS_TO_END = 12
_OPEN_QUESTIONS = 100


def paused_until_ms(now_ms: int) -> int:
    until_ms: int = read_state("guard").get("paused_until_ms", 0)
    return until_ms if until_ms > now_ms else 0


class Guard:
    """One session's standing. To change it, hold the session's lock and `save`.

    A trip is a dict of `measure`, `value`, `limit` and `at_ms`. It holds for ten minutes.
    """

    def __init__(self, burn: Burn, limits: "dict[str, Any]") -> None:
        self.burn, self.limits, self._now_ms = burn, limits, burn.now_ms
        self.state = read_state(f"guard-{burn.session_id}")
        self._saved = repr(self.state)

    def save(self) -> None:
        if repr(self.state) != self._saved:
            write_state(f"guard-{self.burn.session_id}", self.state)

    @property
    def lifted(self) -> bool:
        return self.state.get("lifted_until_ms", 0) > self._now_ms or bool(paused_until_ms(self._now_ms))

    def _launches(self, span_ms: int = SPAN_MS) -> list[int]:
        return [at_ms for at_ms in self.state.get("launches", ()) if is_recent(at_ms, self._now_ms, span_ms)]

    def _agents_within(self, span_ms: int) -> int:
        """Transcripts show the agents that passed no launch hook, and launches those that have not written yet."""
        return max(len(self._launches(span_ms)), len(self.burn.sizes_of_new_agents(self._now_ms - span_ms)))

    def measures(self) -> dict[str, float]:
        own = self.burn.cost_usd
        others = [cost for key, (_, cost) in machine_burn(self._now_ms).items() if key != self.burn.session_id]
        return {
            "session_usd": own,
            # The machine's total counts only against the windows that cause it.
            "machine_usd": own + sum(others) if 2 * own >= max(others, default=0) else 0,
            "agents": self._agents_within(SPAN_MS),
            "agent_burst": self._agents_within(_BURST_MS),
            "agent_context_tokens": self.burn.agent_context_tokens,
            "agent_tokens_per_minute": self.burn.agent_tokens_per_minute,
        }

    def reached(self, *levels: str) -> "dict[str, Any] | None":
        """The first limit of these levels, `ask` or `stop`, that the session has reached."""
        measures = self.measures()
        for level in levels:
            for name in MEASURES:
                if measures[name] >= (limit := self.limits[f"{level}_{name}"]):
                    return {"measure": name, "value": measures[name], "limit": limit, "at_ms": self._now_ms}
        return None

    def standing(self, level: str) -> "dict[str, Any] | None":
        """The latest trip at this level, while it holds."""
        trip = self.state.get(level)
        return trip if trip and is_recent(trip["at_ms"], self._now_ms) else None

    def holding(self) -> "dict[str, Any] | None":
        """What stands in the way of a new agent. A burst is soon over, so its trip holds, or a retry would pass."""
        asked = self.standing("ask")
        burst = asked if asked and asked["measure"] == "agent_burst" else None
        return self.standing("stop") or burst or self.reached("ask", "stop")

    def awaits_sizes(self) -> bool:
        """Whether a burst of agents may be heavy enough to trip a limit, so that its first replies are worth a wait."""
        burst, sizes = self._launches(_BURST_MS), self.burn.sizes_of_new_agents(self._now_ms - _BURST_MS)
        return (
            len(sizes) < _UNSEEN_AGENTS <= len(burst)
            and (not sizes or max(sizes) * _UNSEEN_AGENTS >= self.limits["ask_agent_context_tokens"])
            and self._now_ms - burst[_UNSEEN_AGENTS - 1] < _SIZES_AWAITED_MS
            and not (self.lifted or self.standing("stop"))
        )

    def launch(self, agents: int) -> "dict[str, Any] | None":
        """Count the agents as launched, or give the trip that holds them back."""
        if not self.lifted and (trip := self.holding()):
            self.state["ask"] = trip
            return trip
        self.state.pop("ask", None)
        self.state["launches"] = self._launches() + [self._now_ms] * agents
        return None

    def ask(self, call_id: str) -> None:
        self.state["asked"] = [*self.state.get("asked", ()), call_id][-_OPEN_QUESTIONS:]

    def lift(self, minutes: float) -> None:
        self.state = {"launches": self._launches(), "lifted_until_ms": self._now_ms + minutes * MINUTE_MS}

    def stop(self) -> "dict[str, Any] | None":
        """The trip at the second limit, if any. It holds for ten minutes, or each agent gone would free the rest."""
        if self.lifted:
            return None
        if not self.standing("stop") and (trip := self.reached("stop")):
            self.state |= {"stop": trip, "told": {}}
        return self.standing("stop")

    def refuse(self, agent_id: str) -> str:
        """Note a refused call of a running agent: "told" the first time, "ended" once it has gone on, or "again"."""
        responses = self.burn.responses_of(agent_id)
        told = self.state["told"].setdefault(agent_id, {"responses": responses, "refusals": 0})
        told["refusals"] += 1
        if responses - told["responses"] >= _REPLIES_TO_END or told["refusals"] > _REFUSALS_TO_END:
            return "ended"
        return "told" if told["refusals"] == 1 else "again"
