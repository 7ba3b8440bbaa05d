"""The client's record of its compaction requests, which no transcript holds.

A call is a chain of three lines: what was sent, with the model; the prompt; what came, with the usage.
"""

import os

from msgspec import Struct

from ctxtoll.core.events import UNNAMED_SOURCE, Event, key_without_request_id
from ctxtoll.core.reading import UNKNOWN_MODEL, Cursor, Reading, Session
from ctxtoll.sources.folders import identify, stamp_of
from ctxtoll.sources.lines import LineDecoder, blocks
from ctxtoll.sources.records import Usage
from ctxtoll.sources.requests import counts_of, parse_time_ms


class _Side(Struct, rename="camel"):
    model: str | None = None
    request_id: str | None = None
    usage: Usage | None = None


class _Call(Struct):
    source: str | None = None
    sent: _Side | None = None
    came: _Side | None = None


class _Line(Struct, rename="camel"):
    uuid: str | None = None
    parent_uuid: str | None = None
    attachment: _Call | None = None
    timestamp: str | None = None
    session_id: str | None = None
    version: str | None = None


def read_model_calls(path: str) -> Reading:
    """The whole file, each time that it changes: it is small, and a call's lines may arrive apart."""
    decoder = LineDecoder(_Line, ["attachment"])
    status = os.stat(path)
    with open(path, "rb", buffering=0) as file:
        cuts = blocks(file, 0, status.st_size)
        lines = [line for block, start, end, _ in cuts for line in decoder.decode(block, start, end)]
    session, model = Session(identify(path)[0]), UNKNOWN_MODEL
    models: dict[str | None, str] = {}
    events = []
    for line in lines:
        call = line.attachment or _Call()
        model = models[line.uuid] = (call.sent and call.sent.model) or models.get(line.parent_uuid, model)
        if call.came and (usage := call.came.usage) and (at_ms := parse_time_ms(line.timestamp)):
            fresh, write, write_1h, read, searches, context = counts_of(usage)
            output, session_id = usage.output_tokens or 0, line.session_id or session.id
            source, request_id = call.source or UNNAMED_SOURCE, call.came.request_id
            key = request_id or key_without_request_id(session_id, source, (fresh, output, write, read), str(at_ms))
            traits = model, line.version or "", usage.speed == "fast", usage.inference_geo == "us"
            counts = fresh, output, write, write_1h, read, searches
            if context or output:
                events.append(Event(key, bool(request_id), session_id, at_ms, source, *traits, *counts, False))
    cursor = Cursor(path, stamp_of(status), skipped_lines=decoder.broken_lines)
    return Reading(cursor, session, False, True, status.st_size, {}, [], events=events)
