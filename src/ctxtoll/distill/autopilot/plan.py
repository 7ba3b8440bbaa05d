"""The history that replaces a running conversation's: each row kept (its index), rebuilt (a row) or left out."""

from itertools import pairwise

from ctxtoll.core.tokens import text_tokens
from ctxtoll.distill import rules
from ctxtoll.distill.autopilot.sizes import block_tokens, call_tokens, result_tokens
from ctxtoll.sources.running import (
    THINKING,
    is_blank,
    is_media,
    is_opening_context,
    place_rows,
    read_rounds,
    result_row,
    text_row,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Container

    from ctxtoll.sources.running import Call, Json, Round


class UnsoundPlanError(Exception):
    pass


class Plan:
    """`keep(content, media_type)` stashes what is removed. Call `distil` or `trim_images`, then `history`."""

    def __init__(self, rows: "list[Json]", messages: "list[Json]", model: str, keep: "Callable[..., str]") -> None:
        self.freed_tokens = 0.0
        self.removed_calls: list[Call] = []
        self.images = 0
        self._rows, self._model, self._keep = rows, model, keep
        self._rounds = read_rounds(messages)
        place_rows(self._rounds, rows)
        self._replacements: dict[int, list[Json]] = {}
        self._lines: dict[int, list[str]] = {}

    def distil(self, shielded: "Container[str]") -> None:
        """The deep rules, for all but the latest rounds and the calls whose ids are `shielded`."""
        sizes = [
            (
                any(not prompt.startswith(rules.NOTE_HEADING) for prompt in before.prompts),
                sum(call_tokens(call, self._model) for call in round.calls),
            )
            for before, round in pairwise(self._rounds)
        ]
        call_rows = {
            row["toolUses"][0]["tool_use_id"]: index
            for index, row in enumerate(self._rows)
            if len(row["toolUses"]) == 1 and not row["text"]
        }
        # The client would repeat its opening context if the first round were rebuilt.
        for round in self._rounds[1 : 1 + rules.first_whole_round(sizes)]:
            if round.has_riders():
                continue
            if any(map(is_media, round.loose)):
                self._rebuild_without_media(round)
                continue
            calls = {call.id: call for call in round.calls if call.plain and call.id not in shielded}
            for index in round.user_rows:
                results = self._rows[index].get("toolResults") or []
                if len(results) == 1 and (call := calls.get(results[0]["tool_use_id"])):
                    self._shrink(call, call_rows.get(call.id), index)
        self._drop_thinking(after=-1)

    def trim_images(self) -> None:
        for round in self._rounds:
            blocks = round.loose + [block for call in round.calls for block in call.media]
            if round.user_rows and any(is_media(block) and block["type"] == "image" for block in blocks):
                self._rebuild_without_media(round)
        self._drop_thinking(after=min(self._replacements, default=len(self._rows)))

    def history(self, closing_line: str = "") -> "list[int | Json]":
        """Raises UnsoundPlanError rather than give a history that the API or the user could fault."""
        history: list[int | Json] = []
        lines: list[str] = []
        open_calls: set[str] = set()
        answered = {result["tool_use_id"] for row in self._rows for result in row.get("toolResults") or []}
        last_fold = max(self._lines, default=-1)
        for index, row in enumerate(self._rows):
            lines += self._lines.get(index, []) + ([closing_line] if closing_line and index == last_fold else [])
            rebuilt = self._replacements.get(index)
            if rebuilt == []:
                continue
            if lines and not open_calls:  # Nothing may stand between a call and its result.
                history.append(text_row(note := rules.note(lines)))
                self.freed_tokens -= text_tokens(len(note), self._model)
                lines = []
            history += rebuilt or [index]
            open_calls |= answered.intersection(use["tool_use_id"] for use in row["toolUses"])
            open_calls -= {result["tool_use_id"] for result in row.get("toolResults") or []}
        if lines:
            raise UnsoundPlanError("a note found no place")
        check(self._rows, history)
        return history

    def _shrink(self, call: "Call", call_row: int | None, result_row_index: int) -> None:
        if rules.steers(call.tool, call.input, call.result):
            return
        if call_row is not None and rules.folds(call.tool, call.input, call.result):
            line = rules.fold_line(call.tool, call.input, call.result, self._keep, call.failed)
            self._lines[result_row_index] = [" ".join([line, *map(self._media_stub, call.media)])]
            self._replacements[call_row] = self._replacements[result_row_index] = []
            self.freed_tokens += call_tokens(call, self._model)
        else:
            # The call stays as it is: rebuilt, it would part from the rest of its response.
            text = rules.shrink_result(call.tool, call.input, call.result, self._keep, call.failed)
            if text is call.result and not call.media:
                return
            self._replacements[result_row_index] = [result_row([(call, self._with_stubs(call, text))])]
        self.removed_calls.append(call)

    def _with_stubs(self, call: "Call", text: str) -> str:
        text = "\n".join(filter(None, [text, *map(self._media_stub, call.media)]))
        self.freed_tokens += result_tokens(call, self._model) - text_tokens(len(text), self._model)
        return text

    def _media_stub(self, block: "Json") -> str:
        self.images += block["type"] == "image"
        return rules.media_stub(block["type"], self._keep(block["source"]["data"], block["source"]["media_type"]))

    def _rebuild_without_media(self, round: "Round") -> None:
        """There is no telling which row has an image or a rider, so all are rebuilt, and riders become plain text."""
        calls = {call.id: call for call in round.calls}
        if not all(call.plain for call in round.calls) or not all(
            block["type"] == "text" or is_media(block) for block in round.loose
        ):
            return
        for index in round.user_rows:
            own = [calls[result["tool_use_id"]] for result in self._rows[index].get("toolResults") or []]
            results = [(call, self._with_stubs(call, call.result)) for call in own]
            self._replacements[index] = [result_row(results)] if results else []
        loose = [block for block in round.loose if round is not self._rounds[0] or not is_opening_context(block)]
        texts = [self._media_stub(block) if is_media(block) else block["text"] for block in loose]
        self.freed_tokens += sum(block_tokens(block, self._model) for block in round.loose if is_media(block))
        if text := "\n".join(filter(None, round.folded_riders + texts)):
            self._replacements[round.user_rows[-1]].append(text_row(text))

    def _drop_thinking(self, after: int) -> None:
        """An edit voids the signature of every later thinking block."""
        blanks = [index for index, row in enumerate(self._rows) if is_blank(row)]
        unseen = [block for round in self._rounds for block in round.unseen]
        if len(blanks) != len(unseen) and any(block["type"] not in THINKING for block in unseen):
            return  # A blank row may be a server tool's. If the API rejects old thinking, the client strips it.
        for index, block in zip(reversed(blanks), reversed(unseen), strict=False):
            # A response that ends in thinking may have riders behind it.
            goes_on = index + 1 < len(self._rows) and self._rows[index + 1]["role"] == "assistant"
            if index > after and goes_on and block["type"] in THINKING:
                self._replacements[index] = []
                self.freed_tokens += block_tokens(block, self._model)


def check(rows: "list[Json]", history: "list[int | Json]") -> None:
    """Checks the result on its own, without trusting how it was made."""
    result = [rows[entry] if isinstance(entry, int) else entry for entry in history]
    kept = [entry for entry in history if isinstance(entry, int)]
    if kept != sorted(set(kept)):
        raise UnsoundPlanError("rows changed their order")
    if not result or (result[0]["role"], result[-1]["role"]) != (rows[0]["role"], rows[-1]["role"]):
        raise UnsoundPlanError("the first or last role changed")
    if not _unpaired(result) <= _unpaired(rows):
        raise UnsoundPlanError("a call and its result were parted")
    lost = [rows[index]["text"] for index in set(range(len(rows))).difference(kept) if rows[index]["text"]]
    rebuilt = "".join("".join(entry["text"].split()) for entry in history if lost and not isinstance(entry, int))
    if not all(word in rebuilt for text in lost for word in set(text.split())):
        raise UnsoundPlanError("words of the conversation were lost")


def _unpaired(rows: "list[Json]") -> set[str]:
    """Ids of calls whose result is missing or comes after a prompt, and of results without a call."""
    faulty: set[str] = set()
    waiting: set[str] = set()
    for row in rows:
        for result in row.get("toolResults") or []:
            faulty |= {result["tool_use_id"]} - waiting
            waiting.discard(result["tool_use_id"])
        if row["role"] == "user" and not row.get("toolResults"):
            faulty |= waiting
        waiting.update(use["tool_use_id"] for use in row["toolUses"])
    return faulty | waiting
