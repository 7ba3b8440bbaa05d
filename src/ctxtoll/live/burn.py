"""What each session has spent in the last ten minutes, kept current by its own hooks. Light enough for them."""

from ctxtoll.core.prices import USUAL_RATIOS, WEB_SEARCH_USD, PriceTable
from ctxtoll.core.units import MINUTE_MS
from ctxtoll.files.lock import Lock
from ctxtoll.files.state import read_state, state_path, write_state
from ctxtoll.live.machine import SPAN_MS, is_recent, publish_burn
from ctxtoll.sources.tail import Response, changed_transcripts, read_tail

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The client sends no word when an agent dies, so one that has been silent this long is no longer counted as running.
_RUNNING_MS = 3 * MINUTE_MS
# A model without a price must not run free of the guard: it is weighed as one at $4 per million input tokens.
_UNPRICED = USUAL_RATIOS.scaled(4e-6, 4e-6)


def session_lock(session_id: str) -> Lock:
    """Held around a session's burn and guard state, because the calls of one reply run their hooks side by side."""
    return Lock(state_path(f"burn-{session_id}.lock"), 8)


def _cost_usd(response: Response, prices: PriceTable) -> float:
    cost = response.searches * WEB_SEARCH_USD
    for position, (model, counts) in enumerate(response.parts):
        rates = _UNPRICED
        if price := prices.find(model):
            long = price.is_long(response.context_tokens, response.at_ms)
            rates = price.rates(response.fast and not position, response.us_only, long)
        cost += sum(rates.split(*counts))
    return round(cost, 6)


class Burn:
    """One session's recent responses and agents, as last read."""

    def __init__(self, session_id: str, now_ms: int) -> None:
        saved = read_state(f"burn-{session_id}")
        self.session_id, self.now_ms, self._since_ms = session_id, now_ms, now_ms - SPAN_MS
        self.transcript: str = saved.get("transcript", "")
        self._offsets: dict[str, int] = saved.get("offsets", {})
        # For each response its time, its dollars and, if an agent made it, its context.
        self._spent = {key: row for key, row in saved.get("spent", {}).items() if is_recent(row[0], now_ms)}
        self._agents = {
            key: agent for key, agent in saved.get("agents", {}).items() if is_recent(agent["at_ms"], now_ms)
        }

    def catch_up(self, transcript: str, project: str, price_overrides: "dict[str, Any]") -> None:
        """Read what the session's transcripts have gained. The caller holds the session's lock."""
        transcript = transcript or self.transcript
        offsets, prices = {}, None
        for agent_id, path, size in changed_transcripts(transcript, self._since_ms):
            offsets[agent_id] = self._offsets.get(agent_id, 0)
            if size != offsets[agent_id]:
                responses, offsets[agent_id] = read_tail(path, offsets[agent_id], self._since_ms)
                for response in responses:
                    prices = prices or PriceTable(price_overrides)
                    self._add(agent_id, response, _cost_usd(response, prices))
        if (offsets, transcript) != (self._offsets, self.transcript):
            self._offsets, self.transcript = offsets, transcript
            state = {"transcript": transcript, "offsets": offsets, "spent": self._spent, "agents": self._agents}
            write_state(f"burn-{self.session_id}", state)
        if prices:
            publish_burn(self.session_id, project, (row[:2] for row in self._spent.values()), self.now_ms)

    def _add(self, agent_id: str, response: Response, cost_usd: float) -> None:
        if not is_recent(response.at_ms, self.now_ms):
            return
        known = response.key in self._spent
        row = self._spent.setdefault(response.key, [response.at_ms, 0, response.context_tokens if agent_id else 0])
        row[1] = max(row[1], cost_usd)
        if agent_id:
            agent = self._agents.setdefault(agent_id, {"first_ms": response.at_ms, "responses": 0})
            agent["responses"] += not known
            agent["at_ms"] = response.at_ms
            agent["context_tokens"] = 0 if response.finished else response.context_tokens

    @property
    def cost_usd(self) -> float:
        return sum((cost for _, cost, _ in self._spent.values()), 0.0)

    def sizes_of_new_agents(self, since_ms: int) -> list[int]:
        """The context of each agent whose first reply came since then."""
        return [agent["context_tokens"] for agent in self._agents.values() if agent["first_ms"] > since_ms]

    @property
    def agent_context_tokens(self) -> int:
        """What the running agents re-read between them each time they all take a step."""
        since_ms = self.now_ms - _RUNNING_MS
        return sum(agent["context_tokens"] for agent in self._agents.values() if agent["at_ms"] > since_ms)

    @property
    def agent_tokens_per_minute(self) -> int:
        return sum(context for at_ms, _, context in self._spent.values() if at_ms > self.now_ms - MINUTE_MS)

    def responses_of(self, agent_id: str) -> int:
        return int(self._agents.get(agent_id, {}).get("responses", 0))
