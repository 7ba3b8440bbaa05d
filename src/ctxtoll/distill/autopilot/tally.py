"""One conversation's running figures, so that deciding never reads its history. Light enough for hooks to import."""

from binascii import crc32
from itertools import pairwise

from ctxtoll.core.prices import USUAL_RATIOS, PriceTable
from ctxtoll.core.tokens import text_tokens
from ctxtoll.core.units import now_ms
from ctxtoll.distill.autopilot.sizes import block_tokens, call_tokens, freed_tokens, input_tokens, result_tokens
from ctxtoll.distill.policy import Moment, Policy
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
# The client's own prompt and tools. A user's floor may be larger, which makes a rewrite cheaper than is reckoned.
_STOCK_FLOOR_TOKENS = 20_000


def _file_of(call: "Call") -> int:
    return crc32(ascii(call.input.get("file_path")).encode()) if call.tool == "Read" else 0


class Tally:
    def __init__(self, session_id: str, agent_id: str, prices: PriceTable, cold_only: bool = False) -> None:
        self.model = ""
        self.chosen_model = ""  # As /model shows it, which may not be the one that answers.
        self.context_tokens = 0.0  # Of the coming request.
        self.floor_tokens = _STOCK_FLOOR_TOKENS
        self.cache_seconds = 300
        self.expires_ms = 0  # 0 while no cache has been seen.
        self.limit_tokens = 0
        self.between_turns = False
        self.removable_tokens = 0.0
        self.stale = False
        self.recent: list[list[Any]] = []  # Rounds that stay whole: begins a turn, tokens, tokens to be freed.
        self.shielded: dict[str, int] = {}  # A recall's call id, and the number of requests before it.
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

    def moment(self, removable_tokens: float) -> Moment:
        price = self._prices.find(self.model)
        return Moment(
            context_tokens=self.context_tokens,
            floor_tokens=self.floor_tokens,
            removable_tokens=removable_tokens,
            rates=price.rates(long=price.is_long(self.context_tokens, now_ms())) if price else USUAL_RATIOS,
            cache_seconds=self.cache_seconds,
            cold=0 < self.expires_ms < now_ms(),
            between_turns=self.between_turns,
            limit_tokens=self.limit_tokens,
        )

    def add_request(self, usage: "Json", sent_ms: int) -> None:
        written, read = usage["cache_creation_input_tokens"], usage["cache_read_input_tokens"]
        context = usage["input_tokens"] + written + read
        # A rewind or a clean-up by the client shows only as a context that is smaller than expected.
        self.stale |= (
            context < self.context_tokens - max(5_000, self.removable_tokens / 4) and self.removable_tokens > 0
        )
        self.model, self.context_tokens = usage["model"], context + usage["output_tokens"]
        self.floor_tokens = min(self.floor_tokens, context)
        if written:
            self.cache_seconds = 3600 if usage.get("ephemeral_1h_input_tokens") else 300
        self.expires_ms = sent_ms + 1000 * self.cache_seconds if written or read else 0
        self.policy.sent(self.removable_tokens)

    def add_round(self, calls: "list[Call]", output_tokens: float, reply_chars: int) -> None:
        """The latest response, and the results of its calls."""
        for call in calls:
            if RECALL in str(call.input.get("command")) or _file_of(call) in self.removed_files:
                self.removed_files = [file for file in self.removed_files if file != _file_of(call)]
                self.shielded[call.id] = self.policy.requests
            self.context_tokens += result_tokens(call, self.model)
        if any(call.id in self.shielded for call in calls):
            self.policy.recalled()
        visible = text_tokens(reply_chars, self.model) + sum(input_tokens(call, self.model) for call in calls)
        self._queue(calls, self.between_turns, thinking_tokens=max(0, output_tokens - visible))

    def survey(self, messages: "list[Json]") -> None:
        """Start again from the whole history, after a resume or an edit by someone else."""
        self.recent, self.removable_tokens, self.stale = [], 0, False
        rounds = read_rounds(messages)
        for before, round in pairwise(rounds):
            thinking = sum(block_tokens(block, self.model) for block in round.unseen if block["type"] in THINKING)
            self._queue(round.calls, not before.calls, thinking)

    def shielded_ids(self) -> set[str]:
        self.shielded = {call_id: at for call_id, at in self.shielded.items() if self.policy.shields(at)}
        return set(self.shielded)

    def distilled(self, removed: "Iterable[Call]", tokens_after: float) -> None:
        files = dict.fromkeys([*self.removed_files, *filter(None, map(_file_of, removed))])
        self.removed_files = list(files)[-_REMEMBERED_FILES:]
        self.context_tokens, self.removable_tokens = tokens_after, 0

    def _queue(self, calls: "list[Call]", begins_turn: bool, thinking_tokens: float) -> None:
        size = sum(call_tokens(call, self.model) for call in calls)
        freed = sum(freed_tokens(call, self.model) for call in calls if call.id not in self.shielded)
        self.recent.append([begins_turn, round(size), round(freed)])
        first = first_whole_round([(begins, tokens) for begins, tokens, _ in self.recent])
        self.removable_tokens += thinking_tokens + sum(freed for _, _, freed in self.recent[:first])
        del self.recent[:first]

    def _droppable_tokens(self) -> int:
        return int(round(self.removable_tokens, -3))
