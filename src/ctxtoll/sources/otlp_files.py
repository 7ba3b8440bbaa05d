"""Saved OTLP: one request body to a file, or what the OpenTelemetry Collector's file exporter writes.

That is JSON with a batch on each line, or protobuf with each batch after its length. Any of them may be gzipped.
"""

import codecs
import gzip
import io
import zlib
from collections.abc import Callable, Iterator

from ctxtoll.core.errors import CtxtollError
from ctxtoll.sources.otlp import (
    MAX_BATCH_BYTES,
    Batch,
    MalformedBatchError,
    OversizedBatchError,
    read_json,
    read_protobuf,
)

_SIGNALS = ("logs", "metrics", "traces")
Saved = io.BufferedReader | gzip.GzipFile


def read_saved(file: io.BufferedReader) -> Iterator[Batch | CtxtollError]:
    """Each batch in the file, or in its place the reason why it cannot be read."""
    try:
        saved: Saved = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        head = saved.peek(4096)
        text = head.removeprefix(codecs.BOM_UTF8).lstrip()
        # Protobuf begins with a newline and a length, which may read as a brace; but it has control bytes too.
        if not text or (text.startswith(b"{") and b"\x12" not in head):
            yield from _json_batches(saved)
        elif head[0] <= MAX_BATCH_BYTES >> 24:
            while length := saved.read(4):
                yield read_protobuf(_within_limit(saved.read, int.from_bytes(length)), _SIGNALS)
        else:
            yield _read_either(_within_limit(saved.read))
    except CtxtollError as error:
        yield error
    except (OSError, EOFError, zlib.error) as error:
        yield MalformedBatchError(f"Cannot be read to its end: {error}.")


def _read_either(body: bytes) -> Batch:
    try:
        return read_protobuf(body, _SIGNALS)
    except MalformedBatchError:
        raise MalformedBatchError("Not OTLP, in UTF-8 JSON or in protobuf.") from None


def _within_limit(read: Callable[[int], bytes], length: int = MAX_BATCH_BYTES + 1) -> bytes:
    if len(body := read(min(length, MAX_BATCH_BYTES + 1))) > MAX_BATCH_BYTES:
        raise OversizedBatchError
    return body


def _json_batches(saved: Saved) -> Iterator[Batch | CtxtollError]:
    number = 0
    while line := _within_limit(saved.readline):
        number += 1
        if not (text := line.removeprefix(codecs.BOM_UTF8).strip()):
            continue
        if len(text) < 100 and text.endswith((b"{", b"[")):  # One batch, indented over many lines.
            yield read_json(text + _within_limit(saved.read))
            return
        try:
            yield read_json(text)
        except MalformedBatchError as error:
            yield MalformedBatchError(f"Line {number}: {error}")
