"""Reading the client's `api_request` events out of OTLP log batches, in JSON or protobuf.

Only the attributes named here are looked at, so e-mail addresses, account ids and prompt text go no further.
Numbers come as integers, doubles or (before 2.1.122) strings. Metrics are of no use: they carry no request id.
"""

import gzip
import io
import zlib
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from ctxtoll.core.errors import CtxtollError
from ctxtoll.core.events import UNNAMED_SOURCE, Event, key_without_request_id
from ctxtoll.core.reading import UNKNOWN_MODEL
from ctxtoll.core.units import now_ms, printable
from ctxtoll.sources.lines import mend
from ctxtoll.sources.records import MAX_TOKENS
from ctxtoll.sources.requests import EARLIEST_MS, LATEST_MS, parse_time_ms

MAX_BATCH_BYTES = 20 << 20

_EVENT_NAMES = ("api_request", "claude_code.api_request")
_COUNTS = ("input_tokens", "output_tokens", "cache_creation_tokens", "cache_read_tokens")
_NAMES = ("event.name", "request_id", "session.id", "query_source", "model", "speed", "service.version", "app.version")
_TIMES = ("event.timestamp", "event.sequence")
_WANTED = frozenset([*_NAMES, *_TIMES, *_COUNTS, "cache_creation_5m_tokens", "cache_creation_1h_tokens"])
_MAX_NAME_CHARS = 200


class MalformedBatchError(CtxtollError):
    pass


class OversizedBatchError(CtxtollError):
    def __init__(self) -> None:
        super().__init__(f"A batch may hold {MAX_BATCH_BYTES >> 20} MiB once unpacked.", "Use smaller batches.")


class Batch(Struct):
    """`unreadable` counts the `api_request` records that lacked a believable count or time."""

    events: list[Event] = []
    unreadable: int = 0


# These mirror the protobuf classes by name, so that one walk serves both encodings.
class _Value(Struct, rename="camel", gc=False):
    string_value: str | None = None
    int_value: int | float | str | None = None
    double_value: float | str | None = None


class _Attribute(Struct, gc=False):
    key: str = ""
    value: _Value | None = None


class _Resource(Struct, gc=False):
    attributes: list[_Attribute] | None = None


class _Record(_Resource, rename="camel"):
    time_unix_nano: int | float | None = None
    observed_time_unix_nano: int | float | None = None
    event_name: str | None = None
    body: _Value | None = None


class _Scope(Struct, rename="camel"):
    log_records: list[_Record] | None = None


class _ResourceLogs(Struct, rename="camel"):
    resource: _Resource | None = None
    scope_logs: list[_Scope] | None = None


class _Export(Struct, rename="camel"):
    resource_logs: list[_ResourceLogs] | None = None
    resource_metrics: msgspec.Raw = msgspec.Raw()
    resource_spans: msgspec.Raw = msgspec.Raw()


_decode_json = msgspec.json.Decoder(_Export, strict=False).decode


def gunzip(body: bytes) -> bytes:
    try:
        unpacked = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BATCH_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise MalformedBatchError(f"Not valid gzip: {error}.") from None
    if len(unpacked) > MAX_BATCH_BYTES:
        raise OversizedBatchError
    return unpacked


def read_json(body: bytes) -> Batch:
    try:
        try:
            export = _decode_json(body)
        except (msgspec.DecodeError, UnicodeDecodeError):
            export = _decode_json(body := mend(body))
        if export == _Export() and set(msgspec.json.decode(body, type=dict[str, msgspec.Raw])) - {"resourceLogs"}:
            raise ValueError("it has no resourceLogs")
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise MalformedBatchError(f"Not OTLP in JSON: {error}.") from None
    return _batch_of(export)


def read_protobuf(body: bytes, signals: tuple[str, ...] = ("logs",)) -> Batch:
    """The events in a body that is one of these signals. Nothing in the bytes themselves says which."""
    from google.protobuf.message import DecodeError  # Slow to import, and `enable telemetry` asks for JSON.
    from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
    from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    shapes: dict[str, Any] = {"logs": LogsData, "metrics": MetricsData, "traces": TracesData}
    for signal in signals:
        try:
            export = shapes[signal].FromString(body)
        except DecodeError:
            continue
        if export.ListFields() or not body:
            return _batch_of(export) if signal == "logs" else Batch()
    raise MalformedBatchError("Not OTLP in protobuf.")


def _batch_of(export: Any) -> Batch:
    batch = Batch()
    for record, fields in _api_requests(export):
        try:
            record_ns = record.time_unix_nano or record.observed_time_unix_nano or 0
            batch.events.append(_event_of(fields, int(record_ns) // 1_000_000))
        except (ValueError, OverflowError):
            batch.unreadable += 1
    return batch


def _api_requests(export: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
    for resource_logs in export.resource_logs or ():
        shared = _fields_of(resource_logs.resource) if resource_logs.resource else {}
        for scope in resource_logs.scope_logs or ():
            for record in scope.log_records or ():
                fields = _fields_of(record)
                name = fields.get("event.name") or record.event_name or (record.body and record.body.string_value)
                if name in _EVENT_NAMES:
                    yield record, shared | fields


def _fields_of(holder: Any) -> dict[str, Any]:
    return {
        attribute.key: value.string_value or value.int_value or value.double_value
        for attribute in holder.attributes or ()
        if attribute.key in _WANTED and (value := attribute.value)
    }


def _event_of(fields: dict[str, Any], record_ms: int) -> Event:
    def text(name: str) -> str:
        return printable(str(fields.get(name) or "")[:_MAX_NAME_CHARS])

    def number(name: str) -> int:
        if not 0 <= (value := float(fields.get(name) or 0)) <= MAX_TOKENS:
            raise ValueError(name)
        return int(value)

    request_id, session_id, source = text("request_id"), text("session.id"), text("query_source") or UNNAMED_SOURCE
    at_ms = parse_time_ms(text("event.timestamp")) or record_ms or (now_ms() if request_id else 0)
    if not EARLIEST_MS < at_ms < LATEST_MS or fields.keys().isdisjoint(_COUNTS):
        raise ValueError("no time, or no counts")
    fresh, output, write, read = map(number, _COUNTS)
    write_1h = number("cache_creation_1h_tokens")
    write = max(write, write_1h + number("cache_creation_5m_tokens"))
    occasion = f"{at_ms}:{text('event.sequence') or 0}"
    return Event(
        request_id or key_without_request_id(session_id, source, (fresh, output, write, read), occasion),
        bool(request_id),
        session_id,
        at_ms,
        source,
        text("model") or UNKNOWN_MODEL,
        text("service.version") or text("app.version"),
        fast=text("speed") == "fast",
        us_only=False,
        input=fresh,
        output=output,
        write=write,
        write_1h=write_1h,
        read=read,
        searches=0,
        from_telemetry=True,
    )
