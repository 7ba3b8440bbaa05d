"""Bytes and tokens by kind of content, with the estimates fitted to the session's own usage figures."""

import math
from collections import defaultdict
from typing import Any

import msgspec
from msgspec import Struct

from ctxtoll.core.prices import USUAL_RATIOS, PriceTable
from ctxtoll.core.tokens import document_tokens, image_tokens, text_tokens, thinking_tokens
from ctxtoll.distill import rules
from ctxtoll.distill.report import Payoff, Share
from ctxtoll.sources.chain import BOUNDARY
from ctxtoll.sources.content import is_text, media_of, sent_with
from ctxtoll.sources.records import SYNTHETIC_MODEL, Usage
from ctxtoll.sources.requests import counts_of, parse_time_ms
from ctxtoll.sources.rows import Json, Row
from ctxtoll.sources.running import THINKING
from ctxtoll.sources.upkeep import TYPED_MID_TURN

TALK, THOUGHT, IMAGES, NOTES, REMINDERS = "conversation", "thinking", "images", "folded calls", "reminders"
METADATA, FLOOR = "metadata", "system prompt and tools"
USUAL_FLOOR_TOKENS = 20_000
_NO_TOOL_TRAFFIC = (TALK, THOUGHT, NOTES, REMINDERS)
_LARGEST_SCALE = 2
_LEAST_CONTEXT_TOKENS = 1000  # The system prompt alone is larger, so less is a gateway's placeholder.
_CALL_TOKENS, _RESULT_TOKENS = 45, 20  # The markup around each.

Tokens = dict[str, float]


class Request(Struct, gc=False):
    context_tokens: int
    cache_seconds: int


class Fit(Struct, frozen=True):
    """A context is `floor_tokens` plus `scale` times the estimate of its messages."""

    floor_tokens: float
    scale: float


class Meter:
    """Show it each row before editing with `before`, and each row of the copy with `after`."""

    def __init__(self) -> None:
        self.model = ""
        self._tool_kinds: dict[str, str] = {}
        self._tokens: tuple[dict[Row, Tokens], dict[Row, Tokens]] = {}, {}
        self._bytes: tuple[dict[str, int], dict[str, int]] = defaultdict(int), defaultdict(int)
        self._requests: dict[Row, Request] = {}
        self._opening_tokens = 0.0
        self._last_usage: object = {}
        self._last_asked: object = None

    def before(self, row: Row) -> None:
        if row.kind == "assistant" and not row.aside:
            self._note_request(row)
        self._add(0, row, row.size)
        if not self._requests and not row.aside:
            earlier = 0 if row.kind == BOUNDARY else self._opening_tokens
            self._opening_tokens = earlier + sum(self._tokens[0].get(row, {}).values())

    def after(self, row: Row, size: int) -> None:
        self._add(1, row, size)

    def tool_tokens(self, rows: list[Row]) -> float:
        sizes = (self._tokens[0].get(row, {}) for row in rows)
        return sum(size for tokens in sizes for kind, size in tokens.items() if kind not in _NO_TOOL_TRAFFIC)

    def fit(self, live: list[Row]) -> Fit | None:
        """The floor comes from the session's first request, and the scale from its last."""
        if not self._requests:
            return None
        floor = max(0, next(iter(self._requests.values())).context_tokens - self._opening_tokens)
        compacted_at = live[0].offset if live and live[0].kind == BOUNDARY else 0
        context = estimate = total = 0.0
        for row in live:
            # A row kept across a compaction has the usage of the larger context before it.
            if (request := self._requests.get(row)) and row.offset >= compacted_at:
                context, estimate = request.context_tokens, total
            total += sum(self._tokens[0].get(row, {}).values())
        if not estimate:
            return Fit(floor, 1)
        scale = min((context - floor if context > floor else context) / estimate, _LARGEST_SCALE)
        return Fit(context - scale * estimate, scale)

    def shares(self, live: list[Row], fit: Fit, bytes_before: int, bytes_after: int) -> list[Share]:
        sums: tuple[Tokens, Tokens] = defaultdict(float), defaultdict(float)
        for side, size in enumerate([bytes_before, bytes_after]):
            self._bytes[side][METADATA] += size - sum(self._bytes[side].values())
            for row in live:
                for kind, tokens in self._tokens[side].get(row, {}).items():
                    sums[side][kind] += tokens * fit.scale
            sums[side][FLOOR] = fit.floor_tokens
        shares = [
            Share(kind, self._bytes[0][kind], self._bytes[1][kind], round(sums[0][kind]), round(sums[1][kind]))
            for kind in {*self._bytes[0], *self._bytes[1], *sums[0], *sums[1]}
        ]
        return sorted(shares, key=lambda share: (-share.bytes_before, -share.bytes_after, share.kind))

    def payoff(self, before: int, after: int, floor: float, prices: PriceTable, now_ms: int) -> Payoff:
        """The copy keeps the floor in the cache, and has all of its messages written again."""
        requests = self._requests.values()
        cache_seconds = next((request.cache_seconds for request in reversed(requests) if request.cache_seconds), 300)
        warm = now_ms - parse_time_ms(str(self._last_asked)) < cache_seconds * 1000
        price = prices.find(self.model)

        def costs(context: float, cached: float) -> tuple[float, float]:
            rates = price.rates(long=price.is_long(context, now_ms)) if price else USUAL_RATIOS
            cached = min(cached, context) if warm else 0
            return cached * rates.read + (context - cached) * rates.write(cache_seconds), context * rates.read

        (next_before, later_before), (next_after, later_after) = costs(before, before), costs(after, floor)
        saving = later_before - later_after
        turns = math.ceil(max(0, next_after - next_before) / saving) if saving > 0 else None
        if not price:
            return Payoff(self.model, warm, None, None, None, None, turns)
        return Payoff(self.model, warm, next_before, next_after, later_before, later_after, turns)

    def _note_request(self, row: Row) -> None:
        message = row.message
        if (usage := message.get("usage")) == self._last_usage or (model := message.get("model")) == SYNTHETIC_MODEL:
            return  # Each line of a response repeats its usage.
        self.model, self._last_usage = str(model or self.model), usage
        try:
            _, write, write_1h, _, _, context = counts_of(msgspec.convert(usage, Usage, strict=False))
        except (msgspec.ValidationError, UnicodeError):
            return
        if context >= _LEAST_CONTEXT_TOKENS:
            self._requests[row] = Request(context, 3600 if write_1h else 300 if write else 0)
            self._last_asked = row.record.get("timestamp")

    def _add(self, side: int, row: Row, size: int) -> None:
        """A line's bytes go to the kind of content that fills most of it."""
        tokens: Tokens = {}
        for block in row.content:
            self._count_block(tokens, block)
        if row.kind.startswith("attachment/"):
            kind = TALK if row.kind == TYPED_MID_TURN else REMINDERS
            self._count(tokens, "file reads" if row.kind.endswith(("/file", "_file")) else kind, sent_with(row))
        if tokens:
            self._tokens[side][row] = tokens
            self._bytes[side][max(tokens, key=tokens.__getitem__) if len(tokens) > 1 else next(iter(tokens))] += size

    def _count_block(self, tokens: Tokens, block: Any) -> None:
        kind = block.get("type") if isinstance(block, dict) else None
        if kind == "tool_use":
            tool_kind = self._tool_kinds[str(block.get("id"))] = rules.kind_of(str(block.get("name")))
            self._count(tokens, tool_kind, block.get("input"), _CALL_TOKENS)
        elif kind == "tool_result":
            tool_kind = self._tool_kinds.get(str(block.get("tool_use_id"))) or rules.kind_of("")
            self._count(tokens, tool_kind, block.get("content"), _RESULT_TOKENS)
        elif kind in THINKING:
            signature = str(block.get("signature") or block.get("data") or "")
            size = thinking_tokens(len(str(block.get("thinking", ""))), len(signature), self.model)
            tokens[THOUGHT] = tokens.get(THOUGHT, 0) + size
        elif is_text(block):
            self._count(tokens, NOTES if block["text"].startswith(rules.NOTE_HEADING) else TALK, block["text"])
        else:
            self._count(tokens, rules.kind_of(""), block)

    def _count(self, tokens: Tokens, kind: str, value: Any, framing: float = 0) -> None:
        chars, pending = (len(value), []) if type(value) is str else (0, [value])
        while pending:
            value = pending.pop()
            if type(value) is str:
                chars += len(value)
            elif type(value) is list:
                pending += value
            elif type(value) is dict and not ("type" in value and self._count_media(tokens, value)):
                pending += value.values()
        if chars or framing:
            tokens[kind] = tokens.get(kind, 0) + text_tokens(chars, self.model) + framing

    def _count_media(self, tokens: Tokens, block: Json) -> bool:
        if media := media_of(block):
            kind, data, _ = media
            size = image_tokens(data, self.model) if kind == "image" else document_tokens(len(data))
            tokens[IMAGES] = tokens.get(IMAGES, 0) + size
        return bool(media)
