"""A transcript's records, whole, for copying into another session. What is unknown is kept as it is."""

import codecs
import json
import os
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import msgspec
from msgspec import Struct

from ctxtoll.core.errors import CtxtollError
from ctxtoll.sources.lines import MAX_LINE_BYTES, blocks

Json = dict[str, Any]

_HOPELESS_LINES = 1000


class Row(Struct, eq=False, gc=False):
    """One record. `kind` is its type, and for a system record or an attachment `type/subtype`.

    `uuid` is empty outside the chain. `content` is its message's content as a list, to be edited in place, and
    `calls` and `results` are the blocks of those types that it came with.
    """

    offset: int
    size: int
    kind: str
    uuid: str
    parent: str
    aside: bool
    record: Json
    message: Json
    content: list[Any]
    calls: tuple[Json, ...] = ()
    results: tuple[Json, ...] = ()
    dropped: bool = False
    edited: bool = False
    sealed: bytes = b""

    @property
    def attachment(self) -> Json:
        return part(self.record, "attachment")

    def blocks(self, types: tuple[str, ...]) -> list[Json]:
        return [block for block in self.content if isinstance(block, dict) and block.get("type") in types]

    def remove(self, block: Json) -> None:
        self.content.remove(block)
        self.edited = True
        if not self.content:
            self.drop()

    def drop(self) -> None:
        self.dropped, self.record, self.message, self.content = True, {}, {}, []
        self.calls = self.results = ()

    def become(self, other: "Row") -> None:
        """Take the other's record and keep this one's place in the chain."""
        self.kind, self.record, self.message, self.content = other.kind, other.record, other.message, other.content
        self.calls, self.results, self.dropped, self.edited, self.sealed = other.calls, other.results, False, False, b""


def part(value: Json, name: str) -> Json:
    inner = value.get(name)
    return inner if isinstance(inner, dict) else {}


def decode(line: bytes | memoryview) -> Any:
    try:
        return msgspec.json.decode(line)
    except (ValueError, msgspec.DecodeError):  # Half an emoji, a BOM, or a stray byte.
        return json.loads(bytes(line).removeprefix(codecs.BOM_UTF8).decode("utf-8", "replace"))


def encode(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # Half an emoji can only be written as an escape.
        return json.dumps(value, separators=(",", ":")).encode()


def make_row(record: Json, offset: int = 0, size: int = 0) -> Row:
    kind = str(record.get("type"))
    message: Json = {}
    if kind in ("user", "assistant"):
        message = part(record, "message")
    elif kind == "system":
        kind = f"system/{record.get('subtype')}"
    elif kind == "attachment":
        kind = f"attachment/{part(record, 'attachment').get('type')}"
    if not isinstance(content := message.get("content"), list):
        content = [{"type": "text", "text": content}] if isinstance(content, str) else []
    uuid = str(record.get("uuid") or "") if content or "parentUuid" in record else ""
    parent, aside = str(record.get("parentUuid") or ""), bool(record.get("isSidechain"))
    row = Row(offset, size, kind, uuid, parent, aside, record, message, content)
    for block in content:
        if type(block) is dict:
            if (block_type := block.get("type")) == "tool_use":
                row.calls += (block,)
            elif block_type == "tool_result":
                row.results += (block,)
    return row


class RowReader:
    """Reads a transcript as it was when opened. `on_bytes` hears every byte, in order."""

    def __init__(self, file: BinaryIO, on_bytes: Callable[[memoryview], None] = lambda _: None) -> None:
        self._file = file
        self._on_bytes = on_bytes
        self.size = os.fstat(file.fileno()).st_size
        self.broken_lines = 0

    def __iter__(self) -> Iterator[Row]:
        offset = rows = 0
        for block, first, end, _ in blocks(self._file, 0, self.size):
            if block is None:
                raise CtxtollError(f"{self._file.name} has a line above {MAX_LINE_BYTES >> 20} MB.", "Is it a session?")
            view, start = memoryview(block), first
            self._on_bytes(view[start:end])
            while start < end:
                stop = block.find(b"\n", start, end) + 1 or end
                if row := self._parse(view[start:stop], offset):
                    rows += 1
                    yield row
                elif not rows and self.broken_lines > _HOPELESS_LINES:
                    return
                offset, start = offset + stop - start, stop
        if offset != self.size:
            raise self._changed()

    def read_again(self, row: Row) -> None:
        """Undo every edit of the row."""
        self._file.seek(row.offset)
        fresh = self._parse(self._file.read(row.size), row.offset)
        if fresh is None or fresh.uuid != row.uuid:
            raise self._changed()
        row.become(fresh)

    def _parse(self, line: bytes | memoryview, offset: int) -> Row | None:
        try:
            if isinstance(record := decode(line), dict):
                return make_row(record, offset, len(line))
        except (ValueError, RecursionError):
            if not bytes(line).removeprefix(codecs.BOM_UTF8).strip():
                return None
        self.broken_lines += 1
        return None

    def _changed(self) -> CtxtollError:
        return CtxtollError(f"{self._file.name} changed while it was read.", "Nothing was written. Try again.")


def seal(row: Row) -> None:
    """Encode all of a message but its link and content, which takes a fraction of the memory."""
    if row.uuid and row.message:
        del row.record["message"]
        row.record.pop("parentUuid", None)
        row.sealed, row.record = encode(row.record), {}


def line_of(row: Row) -> bytes:
    parent = row.parent or None
    if row.sealed:
        return b"%b,%b\n" % (encode({"parentUuid": parent, "message": row.message})[:-1], row.sealed[1:])
    return encode(row.record | {"parentUuid": parent} if "parentUuid" in row.record else row.record) + b"\n"
