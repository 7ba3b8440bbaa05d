"""One conversation's running figures, so that deciding never reads its history. Light enough for hooks to import."""

from binascii import crc32
from itertools import pairwise

from ctxtoll.core.prices import USUAL_RATIOS, PriceTable
from ctxtoll.core.tokens import text_tokens
from ctxtoll.core.units import now_ms
from ctxtoll.distill.autopilot.sizes import (
    block_tokens,
    call_tokens,
    freed_tokens,
    history_tokens,
    input_tokens,
    result_tokens,
)
from ctxtoll.distill.policy import STOCK_FLOOR_TOKENS, Moment, Policy
from ctxtoll.distill.rules import first_whole_round
from ctxtoll.files.state import read_state, write_state
from ctxtoll.sources.running import THINKING, read_rounds
from ctxtoll.store.stash import RECALL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from ctxtoll.sources.running import Call, Json

FORMAT = 1
_REMEMBERED_FILES = 300
_PRIOR_TOKENS = 500.0
_LARGEST_SCALE = 1.5
_SHRUNK_TOKENS = 3000


def _file_of(call: "Call") -> int:
    return crc32(ascii(call.input.get("file_path")).encode()) if call.tool == "Read" else 0


class Tally:
    def __init__(self, session_id: str, agent_id: str, prices: PriceTable, cold_only: bool = False) -> None:
        self.model = ""
        self.chosen_model = ""  # As /model shows it, which may not be the one that answers.
        self.measured_tokens = 0.0  # The context as the API last counted it, with the response.
        self.added_tokens = 0.0  # Since then. Like every size below, it is estimated from text, before `scale`.
        self.sample = [_PRIOR_TOKENS, _PRIOR_TOKENS]  # The same stretches of context, measured and estimated.
        self.floor_tokens: float = STOCK_FLOOR_TOKENS
        self.cache_seconds = 300
        self.expires_ms = 0  # 0 while no cache has been seen.
        self.limit_tokens = 0
        self.between_turns = False
        self.removable_tokens = 0.0
        self.stale = False
        self.recent: list[list[Any]] = []  # Rounds that stay whole: begins a turn, tokens, tokens to be freed.
        self.shielded: dict[str, list[int]] = {}  # By a recall's call id: requests before it, tokens to be freed.
        self.removed_files: list[int] = []
        self._name = f"autopilot-{session_id}-{agent_id or 'main'}"
        self._shown_as = "" if agent_id else f"droppable-{session_id}"
        self._prices = prices
        saved = read_state(self._name)
        saved = saved if saved.get("format") == FORMAT else {}
        vars(self).update(saved.get("figures", {}))
        self.policy = Policy(cold_only, saved.get("policy"))
        self._shown_tokens = self._droppable_tokens()

    def save(self) -> None:
        figures = {name: value for name, value in vars(self).items() if name[0] != "_" and name != "policy"}
        write_state(self._name, {"format": FORMAT, "figures": figures, "policy": self.policy.state()})
        if self._shown_as and self._droppable_tokens() != self._shown_tokens:
            write_state(self._shown_as, {"tokens": self._droppable_tokens()})

    @property
    def scale(self) -> float:
        """Text differs in what it costs, and an estimate that is too high would make a rewrite look free."""
        return min(self.sample[0] / self.sample[1], _LARGEST_SCALE)

    @property
    def context_tokens(self) -> float:
        """Of the coming request."""
        return self.measured_tokens + self.added_tokens * self.scale

    def moment(self, removable_tokens: float) -> Moment:
        price = self._prices.find(self.model)
        return Moment(
            context_tokens=self.context_tokens,
            floor_tokens=self.floor_tokens,
            removable_tokens=removable_tokens * self.scale,
            rates=price.rates(long=price.is_long(self.context_tokens, now_ms())) if price else USUAL_RATIOS,
            cache_seconds=self.cache_seconds,
            cold=0 < self.expires_ms < now_ms(),
            between_turns=self.between_turns,
            limit_tokens=self.limit_tokens,
        )

    def add_request(self, usage: "Json", sent_ms: int) -> None:
        written, read = usage["cache_creation_input_tokens"], usage["cache_read_input_tokens"]
        context = usage["input_tokens"] + written + read
        grown = context - self.measured_tokens
        # A rewind or a clean-up by the client shows only as a context that has shrunk.
        self.stale |= grown < -_SHRUNK_TOKENS
        # Much more than expected means that the client attached something.
        if self.policy.requests != self.policy.edited_at and 0 < grown < 2 * self.added_tokens:
            self.sample = [self.sample[0] + grown, self.sample[1] + self.added_tokens]
        self.model = usage["model"]
        self.set_context(context + usage["output_tokens"])
        self.floor_tokens = min(self.floor_tokens, context)
        if written:
            self.cache_seconds = 3600 if usage.get("ephemeral_1h_input_tokens") else 300
        self.expires_ms = sent_ms + 1000 * self.cache_seconds if written or read else 0
        self.policy.sent(self.removable_tokens * self.scale)

    def set_context(self, tokens: float) -> None:
        self.measured_tokens, self.added_tokens = tokens, 0

    def add_round(self, calls: "list[Call]", output_tokens: float, reply_chars: int) -> None:
        """The latest response, and the results of its calls."""
        self._lift_shields()
        for call in calls:
            if RECALL in str(call.input.get("command")) or _file_of(call) in self.removed_files:
                self.removed_files = [file for file in self.removed_files if file != _file_of(call)]
                self.shielded[call.id] = [self.policy.requests, round(freed_tokens(call, self.model))]
            self.added_tokens += result_tokens(call, self.model)
        if any(call.id in self.shielded for call in calls):
            self.policy.recalled()
        visible = text_tokens(reply_chars, self.model) + sum(input_tokens(call, self.model) for call in calls)
        self._queue(calls, self.between_turns, thinking_tokens=max(0, output_tokens - visible))

    def survey(self, messages: "list[Json]") -> None:
        """Start again from the whole history, after a resume or an edit by someone else."""
        self.recent, self.removable_tokens, self.stale = [], 0, False
        rounds = read_rounds(messages)
        present = {call.id for round in rounds for call in round.calls}
        self.shielded = {call_id: shield for call_id, shield in self.shielded.items() if call_id in present}
        if self.sample[1] == _PRIOR_TOKENS and self.measured_tokens > self.floor_tokens:
            # The floor may be larger than is assumed, so this can show only that text is cheaper.
            estimated = _PRIOR_TOKENS + history_tokens(messages, rounds, self.model)
            self.sample = [min(self.measured_tokens - self.floor_tokens, estimated), estimated]
        for before, round in pairwise(rounds):
            thinking = sum(block_tokens(block, self.model) for block in round.unseen if block["type"] in THINKING)
            self._queue(round.calls, not before.calls, thinking)

    def distilled(self, removed: "Iterable[Call]", tokens_after: float) -> None:
        files = dict.fromkeys([*self.removed_files, *filter(None, map(_file_of, removed))])
        self.removed_files = list(files)[-_REMEMBERED_FILES:]
        self.set_context(tokens_after)
        self.removable_tokens = 0

    def _lift_shields(self) -> None:
        for call_id, (at_request, tokens) in list(self.shielded.items()):
            if not self.policy.shields(at_request):
                del self.shielded[call_id]
                self.removable_tokens += tokens

    def _queue(self, calls: "list[Call]", begins_turn: bool, thinking_tokens: float) -> None:
        size = sum(call_tokens(call, self.model) for call in calls)
        freed = sum(freed_tokens(call, self.model) for call in calls if call.id not in self.shielded)
        self.recent.append([begins_turn, round(size), round(freed)])
        first = first_whole_round([(begins, tokens) for begins, tokens, _ in self.recent])
        self.removable_tokens += thinking_tokens + sum(freed for _, _, freed in self.recent[:first])
        del self.recent[:first]

    def _droppable_tokens(self) -> int:
        return int(round(self.removable_tokens * self.scale, -3))
