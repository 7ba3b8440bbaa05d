"""Reading what is new in one transcript.

Files are not append-only: the client withdraws messages by cutting or rewriting them. So a cursor is trusted only
while the bytes before it are the same, and otherwise the file is read again, which the ledger makes harmless.
"""

import os
import zlib
from collections.abc import Iterator
from functools import cache
from typing import BinaryIO

from ctxtoll.core.reading import Cursor, Reading
from ctxtoll.sources.folders import identify, stamp_of
from ctxtoll.sources.lines import LineDecoder, blocks
from ctxtoll.sources.records import Record
from ctxtoll.sources.requests import MARKER, NEEDED_KINDS, Collector

STRETCH_BYTES = 32 << 20
_FINGERPRINT_BYTES = 2048


@cache
def _decoder() -> LineDecoder[Record]:
    return LineDecoder(Record, NEEDED_KINDS, MARKER)


def _fingerprint(file: BinaryIO, inode: int, offset: int) -> int:
    """Of the file's identity, its first bytes, and those just before the offset."""
    length = min(offset, _FINGERPRINT_BYTES)
    checksum = zlib.crc32(b"%d" % inode)
    for position in sorted({0, offset - length}):
        file.seek(position)
        checksum = zlib.crc32(file.read(length), checksum)
    return checksum


def read_new(cursor: Cursor) -> Iterator[Reading]:
    """What follows the cursor, in stretches small enough to keep memory flat. Each carries the cursor after it."""
    status = os.stat(cursor.path)
    with open(cursor.path, "rb", buffering=0) as file:
        # A file that changed without growing was edited somewhere, perhaps far from both fingerprints.
        has_grown = 0 < cursor.offset < status.st_size
        if not has_grown or _fingerprint(file, status.st_ino, cursor.offset) != cursor.fingerprint:
            cursor = Cursor(cursor.path)
        session_id, agent_id = identify(cursor.path)
        decoder = _decoder()
        remaining = blocks(file, cursor.offset, status.st_size)
        while True:
            collector = Collector(session_id, agent_id)
            decoder.broken_lines = undated_lines = 0
            offset, stamp = cursor.offset, ""
            for block, start, end, after in remaining:
                collector.add(decoder.decode(block, start, end))
                if after > offset:  # An unfinished last line will be judged again.
                    offset, undated_lines = after, collector.undated_lines
                if offset - cursor.offset >= STRETCH_BYTES:
                    break
            else:
                stamp = stamp_of(status)
            before = cursor
            cursor = Cursor(
                before.path,
                stamp,
                offset,
                _fingerprint(file, status.st_ino, offset),
                before.skipped_lines + decoder.broken_lines + undated_lines,
                before.began_ms or collector.began_ms,
                before.strange_replies + collector.strange_replies,
            )
            yield Reading(
                cursor,
                collector.session,
                is_main=not agent_id,
                from_start=before.offset == 0,
                bytes_read=offset - before.offset,
                requests=collector.requests,
                threads=list(collector.threads.values()),
                file_session_id=session_id,
                began_ms=collector.began_ms,
                openings=list(collector.openings.values()),
                cost_records=collector.cost_records,
            )
            if stamp:
                return
