"""When to distil one conversation. Autopilot runs this live and `replay` on history. Light enough for hooks to import.

An edit makes the API write all messages to the cache again, which costs 12 to 40 times a read of them. So the policy
acts when that write is due anyway, or once the toll paid on removable tokens has reached its price.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ctxtoll.core.prices import Rates

FORMAT = 1
COLD, BREAK_EVEN, FULL = "cold", "break-even", "full"

# The client ends the turn with an error after three compactions that are one or two requests apart.
LOOP_GUARD_REQUESTS = 3
RECALL_SHIELD_REQUESTS = 12
# The client's system prompt and tools, which an edit leaves cached. A running session cannot see its own figure.
STOCK_FLOOR_TOKENS = 17_000
LEAST_TOKENS = 5_000
_MID_TURN_PATIENCE = 1.25
_PATIENCE_PER_RECALL = 0.1
# A session may end at any moment, so the first rewrite may cost only this share of what it has spent on input.
_FIRST_STAKE = 0.09
_FULL_SHARE = 0.9


class Moment:
    """What is known just before a request.

    `floor_tokens` is the part of the context that an edit leaves cached, `removable_tokens` what distilling now would
    free, net of its stubs, and `limit_tokens` the context at which the client buys a summary.
    """

    def __init__(
        self,
        context_tokens: float,
        floor_tokens: float,
        removable_tokens: float,
        rates: "Rates",
        cache_seconds: float,
        cold: bool,
        between_turns: bool,
        limit_tokens: float,
    ) -> None:
        self.context_tokens = context_tokens
        self.floor_tokens = floor_tokens
        self.removable_tokens = removable_tokens
        self.rates = rates
        self.cache_seconds = cache_seconds
        self.cold = cold
        self.between_turns = between_turns
        self.limit_tokens = limit_tokens

    def rewrite_cost(self) -> float:
        """What distilling now adds to the next request, in the unit of `rates`."""
        if self.cold:
            return 0.0
        kept = max(self.context_tokens - self.floor_tokens - self.removable_tokens, 0)
        return kept * (self.rates.write(self.cache_seconds) - self.rates.read)

    def payoff_requests(self) -> float:
        """After how many further requests distilling now has paid for itself."""
        toll = self.removable_tokens * self.rates.read
        return self.rewrite_cost() / toll if toll > 0 else float("inf")


class Policy:
    """One conversation's policy. `state` is what `state()` gave earlier; any other starts afresh."""

    def __init__(self, cold_only: bool = False, state: "dict[str, Any] | None" = None) -> None:
        saved = state if state and state.get("format") == FORMAT else {}
        self.cold_only = cold_only
        self.requests: int = saved.get("requests", 0)
        self.edited_at: int = saved.get("edited_at", -LOOP_GUARD_REQUESTS)
        self.carried_tokens: float = saved.get("carried_tokens", 0)
        self.distillations: int = saved.get("distillations", 0)
        self.recalls: int = saved.get("recalls", 0)

    def state(self) -> "dict[str, Any]":
        return {"format": FORMAT, **{name: value for name, value in vars(self).items() if name != "cold_only"}}

    def decide(self, moment: Moment) -> str | None:
        """Why to distil before this request, or None. It changes nothing, so it may be asked twice."""
        if moment.removable_tokens < LEAST_TOKENS or self.requests - self.edited_at < LOOP_GUARD_REQUESTS:
            return None
        if moment.cold:
            return COLD
        if self.cold_only:
            return None
        nearly_full = moment.context_tokens > _FULL_SHARE * moment.limit_tokens
        if nearly_full and moment.removable_tokens > moment.context_tokens / 4:
            return FULL
        patience = 1 if moment.between_turns else _MID_TURN_PATIENCE
        patience *= 1 + _PATIENCE_PER_RECALL * self.recalls / (self.distillations or 1)
        rewrite = moment.rewrite_cost()
        if self.carried_tokens * moment.rates.read < patience * rewrite:
            return None
        return BREAK_EVEN if self.distillations or rewrite <= _FIRST_STAKE * self._spent(moment) else None

    def _spent(self, moment: Moment) -> float:
        """About what the context has cost, if it grew evenly."""
        read_tokens = self.requests * (moment.floor_tokens + moment.context_tokens) / 2
        return moment.context_tokens * moment.rates.write(moment.cache_seconds) + read_tokens * moment.rates.read

    def sent(self, removable_tokens: float, requests: int = 1) -> None:
        """Requests went out, each carrying this much that could have been removed."""
        self.requests += requests
        self.carried_tokens += removable_tokens * requests

    def distilled(self) -> None:
        self.distillations += 1
        self.compacted()

    def compacted(self) -> None:
        """The history was replaced, by whomever."""
        self.edited_at, self.carried_tokens = self.requests, 0

    def recalled(self) -> None:
        """The model fetched something that had been removed."""
        self.recalls += 1

    def shields(self, recalled_at_request: int) -> bool:
        """Whether a result that was recalled when `requests` had this value must still be left in place."""
        return self.requests - recalled_at_request < RECALL_SHIELD_REQUESTS
