"""One transcript turned into the lines of its smaller copy."""

from collections.abc import Callable, Iterator

from ctxtoll.distill import rules
from ctxtoll.distill.editor import Editor
from ctxtoll.distill.meter import Meter
from ctxtoll.distill.report import Removal, Rules
from ctxtoll.sources.chain import Chain, Round, parents_first
from ctxtoll.sources.content import text_block, text_of
from ctxtoll.sources.rows import Row, RowReader, line_of, seal
from ctxtoll.sources.running import THINKING
from ctxtoll.sources.side_files import move_output_paths
from ctxtoll.sources.upkeep import NUDGES, TYPED_MID_TURN, adopt, drop_stale_state, is_typed, strip_unsent, title_of


class Rewrite:
    """Reads and edits the whole transcript when made. `live` is what the client would send of the original.

    `source_id` is given if the original's folder is copied too.
    """

    def __init__(
        self, reader: RowReader, level: Rules, session_id: str, put: Callable[[str, str], str], source_id: str = ""
    ) -> None:
        self.meter = Meter()
        self.chain = Chain()
        self._reader, self._level, self._session_id, self._source_id = reader, level, session_id, source_id
        self._editor = Editor(level, session_id, put)
        self._title = 0, ""
        for row in parents_first(reader):
            self._read(row)
        self._editor.finish()
        self.chain.link()
        self.live = self.chain.live_rows()
        if level == "deep":
            self._spare_latest()
            self._keep_typed_order()
        self._write_notes()
        if level == "images":
            self.chain.rows.sort(key=lambda row: row.offset)
        else:
            drop_stale_state(self.chain.rows, self._editor.open_calls)
            self.chain.mend()

    @property
    def title(self) -> str:
        return self._title[1]

    def has_conversation(self) -> bool:
        return any(row.kind in ("user", "assistant") and row.content and not row.aside for row in self.chain.rows)

    def removals(self) -> list[Removal]:
        return [removal for removals in self._editor.removals.values() for removal in removals]

    def lines(self) -> Iterator[bytes]:
        for row in self.chain.rows:
            if not row.dropped:
                line = line_of(row)
                self.meter.after(row, len(line))
                yield line

    def _read(self, row: Row) -> None:
        self.meter.before(row)
        is_prompt = is_typed(row) and not text_of(row.content).startswith(rules.NOTE_HEADING)
        if is_prompt and not self.title and not (words := text_of(row.content)).startswith("<"):
            self._title = 0, " ".join(words[:60].split())
        elif not row.uuid and (title := title_of(row))[0] >= max(self._title[0], 1):
            self._title = title
        round = self.chain.add(row, is_prompt)
        self._tidy(row)
        if row.dropped:
            row.drop()
        else:
            self._editor.edit(row, round)
            if self._move_outputs(row):
                row.edited = self._editor.thinking_is_void = True
            if not (row.calls and self._level == "deep"):  # Most of those are about to be folded.
                seal(row)

    def _tidy(self, row: Row) -> None:
        adopt(row, self._session_id)
        if self._level != "images":
            strip_unsent(row)

    def _move_outputs(self, row: Row) -> bool:
        return (
            self._level != "images"
            and bool(self._source_id)
            and move_output_paths(row, self._source_id, self._session_id)
        )

    def _spare_latest(self) -> None:
        """Put the latest turns back as they were, short of thinking that an earlier edit has made void."""
        round_of = self.chain.round_of
        rounds = list(dict.fromkeys(round_of[row] for row in self.live if row in round_of))
        sizes = [(round.begins_turn, self.meter.tool_tokens(round.rows)) for round in rounds]
        first = rules.first_whole_round(sizes, rules.COPY_WHOLE_TOKENS)
        last_old = rounds[first - 1] if first else None
        start = max(
            (at + 1 for at, row in enumerate(self.live) if last_old and round_of.get(row) is last_old), default=0
        )
        old, latest = self.live[:start], self.live[start:]
        newest = {row.kind: row for row in self.live if row.kind in NUDGES}
        for row in set(self.chain.rows).difference(latest, newest.values()):
            if row.kind in NUDGES:
                row.dropped = row.edited = True
        thinking_is_void = any(row.edited for row in old)
        for row in latest:
            self._editor.forget(row)
            if not row.size:
                row.dropped = True  # A note for calls that now stay.
            elif row.edited or row.kind == "assistant":
                self._reader.read_again(row)
                self._tidy(row)
                for block in row.blocks(THINKING) if thinking_is_void else ():
                    row.remove(block)
                thinking_is_void |= self._move_outputs(row)

    def _keep_typed_order(self) -> None:
        """The client lifts a message typed mid-turn to the nearest reply or result, past any prompt on the way."""
        would_pass_prompt, folded = False, None
        for row in self.live:
            if row in self._editor.notes:
                folded = self.chain.round_of.get(row) if not row.size else folded
            elif row.kind in ("user", "assistant") and not row.dropped:
                would_pass_prompt, folded = row.kind == "user" and not row.blocks(("tool_result",)), None
            elif row.kind == TYPED_MID_TURN and would_pass_prompt and folded:
                self._unfold(folded)
                would_pass_prompt = False

    def _unfold(self, round: Round) -> None:
        """Its calls and results stay, with stubs."""
        for row in round.rows:
            if row is round.note:
                self._editor.forget(row)
                row.dropped = True
            elif row.kind in ("user", "assistant") and row not in self._editor.notes:
                self._editor.forget(row)
                self._reader.read_again(row)
                self._tidy(row)
                self._editor.edit(row, None)
                self._move_outputs(row)

    def _write_notes(self) -> None:
        """Notes that follow one another become one, unless a compaction keeps only one of them."""
        notes, preserved = self._editor.notes, self.chain.preserved_rows()
        previous = None
        for row in self.chain.rows:
            if row.dropped or not row.uuid:
                continue
            if (
                self._level == "deep"
                and previous
                and row in notes
                and previous in notes
                and self.chain.above(row) is previous
                and (row in preserved) == (previous in preserved)
            ):
                notes[previous] += notes.pop(row)
                row.dropped = True
            else:
                previous = row
        for row, lines in notes.items():
            row.content.append(text_block(rules.note(lines)))
