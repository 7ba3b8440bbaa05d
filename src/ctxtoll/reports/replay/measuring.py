"""What a replay must learn from the text itself: what the rules and the filter would free, and what is needed later."""

from collections import Counter
from functools import cache
from itertools import repeat
from operator import itemgetter
from typing import Any

import msgspec

from ctxtoll.core import trace as t
from ctxtoll.core.errors import CtxtollError
from ctxtoll.core.trace import Item, Trace
from ctxtoll.distill import rules
from ctxtoll.filter.choice import LeftAlone
from ctxtoll.filter.limits import SHORTEST_CHARS
from ctxtoll.filter.rules import load_rules
from ctxtoll.filter.shell import program_of
from ctxtoll.filter.shorten import LAST_LINE_CHARS, shorten
from ctxtoll.sources.messages import Block
from ctxtoll.sources.tracer import Tracer

# A line is known by its end, because tools put numbers and paths in front. A shorter one recurs by chance.
QUOTE_CHARS = 32
# Many contexts' worth. Lines are forgotten by halves, which keeps memory flat.
_REMEMBERED_LINES = 150_000

# Of a huge output the transcript has only the client's preview, which the filter would not shorten.
_PREVIEW = "<persisted-output>"

_end_of = itemgetter(slice(-QUOTE_CHARS, None))
_filter_rules = cache(load_rules)
_decode_input = msgspec.json.Decoder(dict[str, Any]).decode


class Measurer(Tracer):
    def __init__(self, trace: Trace) -> None:
        super().__init__(trace, program_of)
        self._waiting: dict[str | None, tuple[Item, dict[str, Any]]] = {}
        self._file_holders: dict[str, Item] = {}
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
        if item.tool in t.FILE_TOOLS and (holder := self._file_holders.get(item.subject)):
            self._need(holder)
        self._note_quotes("\n".join([value for value in input.values() if type(value) is str]))
        if item.tool == "Write":
            self._file_holders[item.subject] = item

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
        if item.tool == t.READ_TOOL and not item.failed:
            self._file_holders[item.subject] = item
        elif item.tool in t.SHELL_TOOLS and len(text) >= SHORTEST_CHARS and not text.startswith(_PREVIEW):
            item.filterable = _filterable(str(input.get("command")), text)
        if item.tool not in t.EDIT_TOOLS:
            self._remember_lines(item, text)

    def _remember_lines(self, item: Item, text: str) -> None:
        if len(self._line_holders) > _REMEMBERED_LINES:
            self._older_line_holders, self._line_holders = self._line_holders, {}
        self._line_holders.update(zip(map(_end_of, text.split("\n", _REMEMBERED_LINES)), repeat(item)))

    def _note_quotes(self, text: str) -> None:
        """The model needed the result that holds most of the lines it repeats."""
        holders = [
            holder
            for line in text.split("\n")
            if len(line.lstrip()) >= QUOTE_CHARS
            and (holder := self._line_holders.get(end := _end_of(line)) or self._older_line_holders.get(end))
        ]
        if holders:
            votes = Counter(map(id, holders))
            self._need(max(holders, key=lambda holder: votes[id(holder)]))

    def _need(self, holder: Item) -> None:
        # A copy of an old response, which has no usage, needs nothing now.
        steps = self.trace.steps
        if steps and steps[-1].context_tokens and holder.needed_at[-1:] != (len(steps) - 1,):
            holder.needed_at += (len(steps) - 1,)


def _filterable(command: str, output: str) -> float:
    try:
        shorter, _ = shorten(command, output, _filter_rules())
    except (LeftAlone, CtxtollError):  # With a faulty rule file the hook, too, passes the output through.
        return 0
    return round(1 - (len(shorter) + LAST_LINE_CHARS) / len(output), 3)
