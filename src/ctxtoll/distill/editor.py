"""The shrinking rules, applied to a transcript's rows as they are read.

Every row is taken to be old. The few that turn out to be the latest are read again, so the bulk is never held.
"""

from collections.abc import Callable
from typing import Any

from ctxtoll.distill import rules
from ctxtoll.distill.report import Removal, Rules
from ctxtoll.sources.chain import Round
from ctxtoll.sources.content import attached_file, is_text, replace_media, sent_with, text_block, text_of
from ctxtoll.sources.rows import Json, Row, part
from ctxtoll.sources.running import THINKING
from ctxtoll.sources.upkeep import note_row, strip_copies


class Editor:
    """`put` stashes content with its media type and returns the id. `notes` has the lines of each note's row."""

    def __init__(self, level: Rules, session_id: str, put: Callable[[str, str], str]) -> None:
        self.removals: dict[Row, list[Removal]] = {}
        self.notes: dict[Row, list[str]] = {}
        self.open_calls: dict[str, tuple[Row, Json]] = {}
        self._level = level
        self._session_id = session_id
        self._put = put
        self.thinking_is_void = level == "deep"

    def edit(self, row: Row, round: Round | None) -> None:
        if not row.content and (attached := attached_file(row)):
            self._edit_attached(row, *attached)
        elif self._level == "images":
            row.edited = self._redact(row, row.record)
        elif row.content:
            for block in row.content[:]:
                self._edit_block(row, block, round)
        elif sent_with(row):
            row.edited = self._redact(row, row.record)
        # A thinking block's signature covers everything before it, and the API may refuse one that no longer fits.
        self.thinking_is_void |= row.edited and self._level != "images"
        if row.content and (row.edited or self.thinking_is_void):
            strip_copies(row)

    def finish(self) -> None:
        if self._level == "deep":
            for row, call in self.open_calls.values():
                self._shrink_input(row, call)

    def forget(self, row: Row) -> None:
        self.removals.pop(row, None)
        self.notes.pop(row, None)

    def _edit_block(self, row: Row, block: Any, round: Round | None) -> None:
        kind = block.get("type") if isinstance(block, dict) else None
        if kind == "tool_use":
            self.open_calls[str(block.get("id"))] = row, block
            if self._level == "basic":
                self._shrink_input(row, block)
        elif kind == "tool_result":
            self._edit_result(row, block, round)
        elif kind in THINKING:
            if self.thinking_is_void:
                row.remove(block)
        elif kind != "text" and self._redact(row, block):
            row.edited = True

    def _shrink_input(self, row: Row, call: Json) -> None:
        tool, input = str(call.get("name")), part(call, "input")
        shrunk = rules.shrink_input(tool, input, self._keeper(row, tool, input), deep=self._level == "deep")
        if shrunk is not input:
            call["input"], row.edited, self.thinking_is_void = shrunk, True, True

    def _edit_result(self, row: Row, result: Json, round: Round | None) -> None:
        call_id = str(result.get("tool_use_id"))
        call_row, call = self.open_calls.pop(call_id, (row, {}))
        tool, input = str(call.get("name", "")), part(call, "input")
        text, others = _split(result.get("content"))
        keep, failed = self._keeper(row, tool, input), bool(result.get("is_error"))
        if others and self._redact(row, others, tool, input):
            row.edited = True
        if self._level == "deep" and not rules.steers(tool, input, text):
            # Any other block, such as the one that loads a tool, works only inside a result.
            if call and round and call_id in round.call_ids and rules.folds(tool, input) and all(map(is_text, others)):
                line = rules.fold_line(tool, input, text, keep, failed)
                if not round.note:
                    uuid = f"{self._session_id[:-12]}{row.offset:012x}"
                    round.note = note_row(row, self._session_id, uuid)
                self.notes.setdefault(round.note, []).append(f"{line} {text_of(others, ' ')}" if others else line)
                call_row.remove(call)
                row.remove(result)
                return
            self._shrink_input(call_row, call)
        if (shrunk := rules.shrink_result(tool, input, text, keep, failed)) is not text:
            # The client takes a Read whose result is a string for a file that the model has seen.
            is_list = tool == "Read" or isinstance(result["content"], list)
            result["content"], row.edited = [text_block(shrunk), *others] if is_list else shrunk, True

    def _edit_attached(self, row: Row, path: str, content: Json) -> None:
        """The client words an attachment from several fields, so a note takes its place."""
        input = {"file_path": path}
        if self._redact(row, content, "Attached", input):
            line = f"- Attached {path} {content['text']}"
        elif self._level != "images" and len(content["text"]) > rules.SHORT_CHARS:
            line = rules.fold_line("Attached", input, content["text"], self._keeper(row, "Attached", input))
        else:
            return
        row.become(note_row(row, self._session_id, row.uuid))
        self.notes[row], row.edited = [line], True

    def _redact(self, row: Row, value: object, tool: str = "", input: Json | None = None) -> bool:
        def stub(kind: str, data: str, media_type: str) -> str | None:
            if self._level == "images" and kind != "image":
                return None
            return rules.media_stub(kind, self._keep(row, tool, input or {}, data, media_type))

        return replace_media(value, stub)

    def _keeper(self, row: Row, tool: str, input: Json) -> Callable[[str], str]:
        return lambda text: self._keep(row, tool, input, text, "")

    def _keep(self, row: Row, tool: str, input: Json, content: str, media_type: str) -> str:
        entry_id = self._put(content, media_type)
        removal = Removal(entry_id, tool, rules.subject_of(input), media_type or "text", len(content))
        if removal not in (removals := self.removals.setdefault(row, [])):
            removals.append(removal)
        return entry_id


def _split(content: object) -> tuple[str, list[Any]]:
    """A result's own text, and its other blocks."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else "", []
    texts = [block for block in content if is_text(block) and not rules.is_media_stub(block["text"])]
    return text_of(texts), [block for block in content if block not in texts]
