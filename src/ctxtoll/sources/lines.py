"""Decoding a transcript's lines in bulk, so that a broken one costs that line only.

Lines end at the byte `\\n` and nowhere else: U+2028 and U+0085 occur raw inside strings.
"""

import codecs
import json
import mmap
import os
import re
import time
from collections.abc import Collection, Iterator
from typing import BinaryIO, Generic, TypeVar

import msgspec

T = TypeVar("T")
Block = bytes | mmap.mmap

BLOCK_BYTES = 8 << 20
MAX_LINE_BYTES = 256 << 20
_LONG_LINE_BYTES = 4096
# Up to here no shortcut earns its set-up.
_SMALL_BYTES = 1 << 16
# Mapping saves a copy, but a mapped file that is cut short kills its reader, and on Windows
# cannot be cut at all. So a file that the client may be working on is read the plain way.
_SETTLED_SECONDS = 60
# The last quote of a whole line closes a string, and only punctuation, numbers and literals follow it.
_WHOLE_ENDING = re.compile(rb'[^\\:,\[{ ]"(?: ?: ?[\w.+-]*(?:""|\[\]|\{\})?)?[\]}]*\}\r?\Z')


class Kind(msgspec.Struct):
    type: object = None


def blocks(file: BinaryIO, start: int, stop: int) -> Iterator[tuple[Block | None, int, int, int]]:
    """Cut a range of a file at line ends. Yields a block, the bounds to use in it, and the offset after it.

    Only the last block can end in mid-line, and then the offset stays where that line begins.
    A line longer than MAX_LINE_BYTES gives None for a block.
    """
    size = BLOCK_BYTES
    while start < stop:
        length = min(size, stop - start)
        block: Block
        if length > _SMALL_BYTES and _is_settled(file, stop):
            first = start % mmap.ALLOCATIONGRANULARITY
            block = mmap.mmap(file.fileno(), first + length, access=mmap.ACCESS_READ, offset=start - first)
        else:
            file.seek(start)
            block, first = file.read(length), 0
        is_last = start + length == stop or len(block) < length
        end = block.rfind(b"\n", first) + 1 or first
        start += end - first
        if end > first:
            yield block, first, end, start
            size = BLOCK_BYTES
        elif not is_last:
            del block
            line_end = _next_line(file, start + length, stop)
            if (size := (line_end or stop) - start) > MAX_LINE_BYTES:
                if line_end is None:
                    return
                start, size = line_end, BLOCK_BYTES
                yield None, 0, 0, start
            continue
        if is_last:
            if end < len(block):
                yield block, end, len(block), start
            return


def _is_settled(file: BinaryIO, size: int) -> bool:
    status = os.fstat(file.fileno())
    return status.st_size >= size and time.time() - status.st_mtime > _SETTLED_SECONDS


def _next_line(file: BinaryIO, position: int, stop: int) -> int | None:
    file.seek(position)
    while position < stop and (piece := file.read(min(1 << 20, stop - position))):
        if (found := piece.find(b"\n")) >= 0:
            return position + found + 1
        position += len(piece)
    return None


def mend(line: bytes) -> bytes:
    """The line as strict JSON. JavaScript writes half an emoji as a lone surrogate, and editors add a BOM."""
    value = json.loads(line.removeprefix(codecs.BOM_UTF8).decode("utf-8", "replace"))
    return json.dumps(value, ensure_ascii=False).encode("utf-8", "replace")


class LineDecoder(Generic[T]):
    """Decodes lines as `shape`. `broken_lines` counts those that are no JSON, or of a needed kind and unreadable.

    With a `marker`, a long line that lacks those bytes and ends as a whole record does is passed over undecoded.
    """

    def __init__(self, shape: type[T], needed_kinds: Collection[str], marker: bytes | None = None) -> None:
        # Not strict, so that a gateway's "12" or 12.0 is a count.
        self._decode = msgspec.json.Decoder(shape, strict=False).decode_lines
        self._needed_kinds = needed_kinds
        self._marker = marker
        self.broken_lines = 0

    def decode(self, block: Block | None, start: int, end: int) -> list[T]:
        if block is None:
            self.broken_lines += 1
            return []
        records: list[T] = []
        view = memoryview(block)
        for first, last in self._runs(block, view, start, end):
            try:
                records += self._decode(view[first:last])
            except (ValueError, RecursionError, msgspec.DecodeError):
                *lines, unfinished = block[first:last].split(b"\n")
                for line in lines:
                    records += self._decode_alone(line, may_be_unfinished=False)
                records += self._decode_alone(unfinished, may_be_unfinished=True)
        return records

    def _runs(self, block: Block, view: memoryview, start: int, end: int) -> Iterator[tuple[int, int]]:
        """The stretches that lie between the lines to pass over."""
        if self._marker and end - start > _SMALL_BYTES:
            from stringzilla import find  # Several times quicker than bytes.find.

            # The first record with a working directory says when and where it all began, however long it is.
            position = block.find(b"\n", max(start, block.find(b'"cwd"', start, end)), end) + 1 or end
            # Striding finds the long lines without visiting each short one.
            while (line_end := block.find(b"\n", probe := position + _LONG_LINE_BYTES, end)) >= 0:
                line_start = block.rfind(b"\n", position, probe) + 1 or position
                position = line_end + 1
                if (
                    line_end - line_start >= _LONG_LINE_BYTES
                    and find(view[line_start:line_end], self._marker) < 0
                    and block[line_start] == ord("{")
                    and _WHOLE_ENDING.match(block, max(block.rfind(b'"', line_start, line_end) - 1, 0), line_end)
                ):
                    yield start, line_start
                    start = position
        yield start, end

    def _decode_alone(self, line: bytes, may_be_unfinished: bool) -> list[T]:
        try:
            return self._decode(line)
        except (ValueError, RecursionError, msgspec.DecodeError):
            if not line.removeprefix(codecs.BOM_UTF8).strip():
                return []
        try:
            line = mend(line)
            if str(msgspec.json.decode(line, type=Kind).type) not in self._needed_kinds:
                return []  # The format changes often; a kind that we do not need may have any shape.
            return self._decode(line)
        except (ValueError, RecursionError, msgspec.DecodeError):
            self.broken_lines += not may_be_unfinished
            return []
