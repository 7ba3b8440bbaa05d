"""How a transcript's records hang together, and how to keep that whole when some of them go.

The client follows `parentUuid` back from a leaf, and silently loses all before a parent that is missing. Parallel
calls form a tree, whose other branches it gathers by message id; that fails once the branch it walks is gone.
So each response, its results and what lies between them become one straight run.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise

from msgspec import Struct

from ctxtoll.sources.rows import Row, part

BOUNDARY = "system/compact_boundary"
_LOOK_AHEAD_ROWS = 100


class Round(Struct, eq=False, gc=False):
    """One response with its results. A `note` stands after them."""

    message_id: object
    begins_turn: bool
    rows: list[Row] = []
    call_ids: set[str] = set()
    note: Row | None = None


def parents_first(rows: Iterable[Row]) -> Iterator[Row]:
    """The rows in order, except that none precedes its parent: a quick result is often written before its call."""
    rows, seen = iter(rows), {""}
    ahead: deque[Row] = deque()
    while row := (ahead.popleft() if ahead else next(rows, None)):
        if row.parent in seen:
            seen.add(row.uuid)
            yield row
            continue
        line = [row]
        while line[-1].parent not in seen:
            parent = next((other for other in ahead if other.uuid == line[-1].parent), None)
            if parent:
                ahead.remove(parent)
                line.append(parent)
            elif more := list(islice(rows, min(4, _LOOK_AHEAD_ROWS - len(ahead)))):
                ahead += more
            else:
                break
        seen.update([row.uuid for row in line])
        yield from reversed(line)


class Chain:
    """Add every row, parents first, then call `link`."""

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.round_of: dict[Row, Round] = {}
        self.mended_links = 0
        self._by_uuid: dict[str, Row] = {}
        self._above: dict[Row, Row | None] = {}
        self._listings: dict[Row, list[Row]] = {}
        self._round: Round | None = None
        self._between: list[Row] = []
        self._prompted = True

    def add(self, row: Row, is_prompt: bool) -> Round | None:
        """Returns the round of a response's row, or of a result that came in time."""
        if first := self._by_uuid.get(row.uuid):  # Written a second time, perhaps in a new place.
            first.parent, row.dropped = row.parent, True
            return None
        self.rows.append(row)
        if row.uuid:
            self._by_uuid[row.uuid] = row
        if row.aside or not row.uuid:
            return None
        current = self._round
        if is_prompt or row.kind == BOUNDARY:
            self._round, self._prompted = None, self._prompted or is_prompt
            return None
        if row.kind == "assistant":
            message_id = row.message.get("id") or row.uuid
            if not current or current.message_id != message_id:
                current = self._round = Round(message_id, self._prompted)
                self._between, self._prompted = [], False
            for call in row.calls:
                current.call_ids.add(str(call.get("id")))
        elif not (current and row.results and str(row.results[0].get("tool_use_id")) in current.call_ids):
            self._between.append(row)
            return None
        for member in (*self._between, row):
            current.rows.append(member)
            self.round_of[member] = current
        self._between = []
        return current

    def link(self) -> None:
        """Put the notes in their places, and give each row the one above it."""
        rows, self.rows = self.rows, []
        for row in rows:
            self.rows.append(row)
            if (round := self.round_of.get(row)) and round.note and row is round.rows[-1]:
                round.rows.append(round.note)
                self.round_of[round.note] = round
                self.rows.append(round.note)
        previous: dict[bool, Row] = {}
        for row in self.rows:
            round = self.round_of.get(row)
            if row.uuid and (not round or row is round.rows[0]):
                above = self._find(row.parent)
                if row.parent and not above:
                    above = previous.get(row.aside)
                    self.mended_links += bool(above and not row.dropped)
                self._above[row] = above
            elif row.uuid:
                self._above[row] = previous[False]
            if row.uuid:
                previous[row.aside] = row
        self._listings = {row: self._preserved(row) for row in self.rows if row.kind == BOUNDARY and not row.aside}

    def live_rows(self) -> list[Row]:
        """What the client would send, oldest first: one branch, back to the last compaction."""
        row, above = self._leaf(), self._above
        boundary = next(reversed(self._listings), None)
        if boundary and (kept := self._listings[boundary]) and (anchor := self._anchor(boundary)):
            row = kept[-1] if row is anchor else row
            above = {child: kept[-1] if parent is anchor else parent for child, parent in above.items()}
            above |= {child: parent for parent, child in pairwise([anchor, *kept])}
        live: dict[Row, None] = {}
        while row and row not in live:
            live[row] = None
            row = above[row]
        return list(reversed(live))

    def preserved_rows(self) -> set[Row]:
        return {row for rows in self._listings.values() for row in rows}

    def nearest_kept(self, row: Row | None) -> Row | None:
        """The row, or if it is dropped the nearest above it that is not."""
        passed: set[Row] = set()
        while row and row.dropped and row not in passed:
            passed.add(row)
            row = self._above.get(row)
        row = None if row and row.dropped else row
        self._above.update(dict.fromkeys(passed, row))  # Keeps a long run of dropped rows from costing its square.
        return row

    def above(self, row: Row) -> Row | None:
        return self.nearest_kept(self._above.get(row))

    def mend(self) -> None:
        """Point whatever names a row at one that is kept."""
        for row in self.rows:
            if row.dropped:
                continue
            if row.uuid:
                row.parent = above.uuid if (above := self.above(row)) else ""
            for name in "logicalParentUuid", "leafUuid":
                if name in row.record and (named := self._find(row.record[name])):
                    row.record[name] = kept.uuid if (kept := self.nearest_kept(named)) else None
            if row.kind == BOUNDARY:
                self._mend_boundary(row)

    def _find(self, uuid: object) -> Row | None:
        """The row, or the end of its round: what followed any part of a round follows all of it."""
        row = self._by_uuid.get(str(uuid))
        return self.round_of[row].rows[-1] if row in self.round_of else row

    def _leaf(self) -> Row | None:
        """The last row on the branch that the last `last-prompt` names."""
        prompts = (row for row in reversed(self.rows) if row.kind == "last-prompt")
        leaf = next((self._find(row.record.get("leafUuid")) for row in prompts), None)
        branch = {leaf}
        for row in self.rows:
            if row.uuid and not row.aside:
                follows = self._above[row] or self._find(row.record.get("logicalParentUuid"))
                if None in branch or follows in branch or (row.kind == BOUNDARY and not follows):
                    branch.add(leaf := row)
        return leaf

    def _anchor(self, boundary: Row) -> Row | None:
        details = part(boundary.record, "compactMetadata")
        listing = part(details, "preservedMessages") or part(details, "preservedSegment")
        return self._by_uuid.get(str(listing.get("anchorUuid")))

    def _preserved(self, boundary: Row) -> list[Row]:
        """The rows from before a compaction that are sent after its summary."""
        details = part(boundary.record, "compactMetadata")
        if isinstance(uuids := part(details, "preservedMessages").get("uuids"), list):
            return self._listed(uuids)
        segment = part(details, "preservedSegment")
        head, row = self._by_uuid.get(str(segment.get("headUuid"))), self._find(segment.get("tailUuid"))
        rows: dict[Row, None] = {}
        while row and row not in rows:
            rows[row] = None
            if row is head:
                return list(reversed(rows))
            row = self._above[row]
        return []

    def _listed(self, uuids: list[object]) -> list[Row]:
        rows = [self._by_uuid[uuid] for uuid in map(str, uuids) if uuid in self._by_uuid]
        last_of = {self.round_of.get(row): row for row in rows}
        notes = {row: round.note for round, row in last_of.items() if round and round.note}
        return [kept for row in rows for kept in (row, notes.get(row)) if kept]

    def _mend_boundary(self, boundary: Row) -> None:
        """If one preserved row is missing, the client loses them all."""
        details = part(boundary.record, "compactMetadata")
        preserved, above = self._listings.get(boundary, []), self._anchor(boundary)
        for row in preserved:
            if row.dropped:
                self._above[row] = above  # A later row that names it must not be led back across the boundary.
            else:
                above = row
        if kept := [row.uuid for row in preserved if not row.dropped]:
            part(details, "preservedSegment").update(headUuid=kept[0], tailUuid=kept[-1])
            listing = part(details, "preservedMessages")
            for name in "uuids", "allUuids":
                if isinstance(listing.get(name), list):
                    listing[name] = [row.uuid for row in self._listed(listing[name]) if not row.dropped]
        elif preserved:
            details.pop("preservedSegment", None)
            details.pop("preservedMessages", None)
