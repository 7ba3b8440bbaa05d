"""What a replay must learn from the text itself: what the rules and the filter would free, and what is needed later."""

from collections import Counter
from itertools import repeat
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import msgspec

from ctxtoll.core import trace as t
from ctxtoll.core.trace import Item, Trace
from ctxtoll.distill import rules
from ctxtoll.filter.choice import LeftAlone
from ctxtoll.filter.limits import SHORTEST_CHARS
from ctxtoll.filter.shell import program_of
from ctxtoll.filter.shorten import LAST_LINE_CHARS, shorten
from ctxtoll.reports.replay.needs import mark_needed_files, need
from ctxtoll.sources.messages import Block
from ctxtoll.sources.tracer import Tracer

if TYPE_CHECKING:
    from ctxtoll.filter.rules import Rules

# A line is known by its end, because tools put numbers and paths in front. A shorter one recurs by chance.
QUOTE_CHARS = 32
# Many contexts' worth. Lines are forgotten by halves, which keeps memory flat.
_REMEMBERED_LINES = 150_000

# Of a huge output the transcript has only the client's preview, which the filter would not shorten.
_PREVIEW = "<persisted-output>"

_end_of = itemgetter(slice(-QUOTE_CHARS, None))
_decode_input = msgspec.json.Decoder(dict[str, Any]).decode


class Measurer(Tracer):
    def __init__(self, trace: Trace, filter_rules: "Rules | None") -> None:
        super().__init__(trace, program_of)
        self._filter_rules = filter_rules
        self._waiting: dict[str | None, tuple[Item, dict[str, Any]]] = {}
        self._line_holders: dict[str, Item] = {}
        self._older_line_holders: dict[str, Item] = {}
        self._starts_note = True

    def saw_reply(self, text: str) -> None:
        self._starts_note = True
        self._note_quotes(text)

    def saw_call(self, item: Item, call: Block) -> None:
        try:
            input = _decode_input(call.input)
        except (ValueError, msgspec.DecodeError, RecursionError):
            input = {}
        self._waiting[call.id] = item, input
        self._note_quotes("\n".join([value for value in input.values() if type(value) is str]))

    def saw_result(self, item: Item, call_id: str | None, text: str) -> None:
        if call_id not in self._waiting:
            return
        call, input = self._waiting.pop(call_id)
        if rules.steers(item.tool, input, text):
            return
        kept_chars = rules.deep_chars(item.tool, input, text, item.failed)
        kept_chars += len(rules.NOTE_HEADING) * self._starts_note
        self._starts_note = False
        call.removable = item.removable = round(1 - kept_chars / self.token_chars / (call.tokens + item.tokens), 3)
        if item.tool in t.SHELL_TOOLS and len(text) >= SHORTEST_CHARS and not text.startswith(_PREVIEW):
            item.filterable = self._filterable(str(input.get("command")), text)
        if item.tool not in t.EDIT_TOOLS:
            self._remember_lines(item, text)

    def finish(self) -> Trace:
        mark_needed_files(super().finish())
        return self.trace

    def _filterable(self, command: str, output: str) -> float:
        if self._filter_rules is None:
            return 0
        try:
            shorter, _ = shorten(command, output, self._filter_rules)
        except LeftAlone:
            return 0
        return round(1 - (len(shorter) + LAST_LINE_CHARS) / len(output), 3)

    def _remember_lines(self, item: Item, text: str) -> None:
        if len(self._line_holders) > _REMEMBERED_LINES:
            self._older_line_holders, self._line_holders = self._line_holders, {}
        self._line_holders.update(zip(map(_end_of, text.split("\n", _REMEMBERED_LINES)), repeat(item)))

    def _note_quotes(self, text: str) -> None:
        """The model needed the result that holds most of the lines it repeats."""
        steps = self.trace.steps
        # A copy of an old response, which has no usage, needs nothing now.
        if len(text) < QUOTE_CHARS or not (steps and steps[-1].context_tokens):
            return
        newer, older = self._line_holders, self._older_line_holders
        holders = [
            holder
            for line in text.split("\n")
            if (holder := newer.get(line[-QUOTE_CHARS:]) or (older and older.get(line[-QUOTE_CHARS:])))
            and len(line.lstrip()) >= QUOTE_CHARS
        ]
        if holders:
            votes = Counter(map(id, holders))
            need(max(holders, key=lambda holder: votes[id(holder)]), len(steps) - 1)
