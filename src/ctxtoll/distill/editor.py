"""The shrinking rules, applied to a transcript's rows as they are read.

Every row is taken to be old. The few that turn out to be the latest are read again, so the bulk is never held.
"""

from collections.abc import Callable
from uuid import uuid4

from ctxtoll.distill import rules
from ctxtoll.distill.report import Removal, Rules
from ctxtoll.sources.chain import Round
from ctxtoll.sources.content import THINKING, attached_file, blocks_of, is_text, replace_media, text_block, text_of
from ctxtoll.sources.rows import Json, Row, make_row, note_record, part, strip_copies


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
        if attached := attached_file(row):
            self._edit_attached(row, *attached)
        elif self._level == "images":
            if self._redact(row, row.record):
                row.edited = True
                if row.kind == "user":
                    strip_copies(row)
        else:
            for block in row.blocks(*THINKING, "tool_use", "tool_result"):
                if block["type"] == "tool_use":
                    self._edit_call(row, block)
                elif block["type"] == "tool_result":
                    self._edit_result(row, block, round)
                elif self.thinking_is_void:
                    row.remove(block)
            if self._redact(row, row.record):
                row.edited = True
            if self.thinking_is_void or row.edited:
                strip_copies(row)
        # A thinking block's signature covers everything before it, and the API may refuse one that no longer fits.
        self.thinking_is_void |= row.edited

    def finish(self) -> None:
        if self._level == "deep":
            for row, call in self.open_calls.values():
                self._shrink_input(row, call)

    def forget(self, row: Row) -> None:
        self.removals.pop(row, None)
        self.notes.pop(row, None)

    def _edit_call(self, row: Row, call: Json) -> None:
        self.open_calls[str(call.get("id"))] = row, call
        if self._level == "basic":
            self._shrink_input(row, call)

    def _shrink_input(self, row: Row, call: Json) -> None:
        tool, input = str(call.get("name")), part(call, "input")
        shrunk = rules.shrink_input(tool, input, self._keeper(row, tool, input), deep=self._level == "deep")
        if shrunk is not input:
            call["input"], row.edited, self.thinking_is_void = shrunk, True, True

    def _edit_result(self, row: Row, result: Json, round: Round | None) -> None:
        call_id = str(result.get("tool_use_id"))
        call_row, call = self.open_calls.pop(call_id, (row, {}))
        tool, input = str(call.get("name", "")), part(call, "input")
        blocks, failed = blocks_of(result), bool(result.get("is_error"))
        texts = [block for block in blocks if is_text(block) and not rules.is_media_stub(block["text"])]
        text, keep = text_of(texts), self._keeper(row, tool, input)
        if self._redact(row, blocks, tool, input):
            row.edited = True
        others = [block for block in blocks if not any(block is own for own in texts)]
        if self._level == "deep" and not rules.steers(tool, input, text):
            # Any other block, such as the one that loads a tool, works only inside a result.
            if call and round and call_id in round.call_ids and rules.folds(tool, input) and all(map(is_text, others)):
                line = rules.fold_line(tool, input, text, keep, failed)
                round.note = round.note or make_row(note_record(row.record, self._session_id, str(uuid4())))
                self.notes.setdefault(round.note, []).append(" ".join([line, *(stub["text"] for stub in others)]))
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
        note = make_row(note_record(row.record, self._session_id, row.uuid))
        row.kind, row.record, row.content, row.edited = note.kind, note.record, note.content, True
        self.notes[row] = [line]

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
