"""The OTLP/HTTP routes. An exporter gets its 200 only once the batch is stored."""

import asyncio
import time
from functools import partial

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from ctxtoll.core.events import Event
from ctxtoll.sources import otlp
from ctxtoll.web.access import is_same
from ctxtoll.web.keeper import Keeper

JSON, PROTOBUF = "application/json", "application/x-protobuf"
# Up to here decoding takes less time than handing it to a thread would.
_SMALL_BYTES = 64 << 10


class Receiver:
    def __init__(self, keeper: Keeper, token: str = "") -> None:
        self.keeper, self._token = keeper, token
        self.last_heard = time.monotonic()
        # Other signals are taken and dropped, so that an exporter with one endpoint for all does not keep retrying.
        self.routes = [
            Route(f"/v1/{signal}", self._receive, methods=["POST"]) for signal in ("logs", "metrics", "traces")
        ]

    async def _receive(self, request: Request) -> Response:
        self.last_heard = time.monotonic()
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        encoding = request.headers.get("content-encoding", "").strip().lower() or "identity"
        refusal = partial(_refusal, media_type)
        if "origin" in request.headers:
            return refusal(403, "Web pages may not send telemetry.")
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if self._token and not (scheme.lower() == "bearer" and is_same(token.strip(), self._token)):
            return refusal(401, "Send the server's token, as the header Authorization: Bearer TOKEN.")
        if media_type not in (JSON, PROTOBUF) or encoding not in ("identity", "gzip"):
            return refusal(415, f"Send {JSON} or {PROTOBUF}, plain or with gzip.")
        try:
            body = await _body_of(request)
            work = body, media_type, encoding, request.url.path.rpartition("/")[2]
            is_small = len(body) < _SMALL_BYTES and encoding == "identity"
            batch = _decode(*work) if is_small else await run_in_threadpool(_decode, *work)
        except ClientDisconnect:
            return refusal(400, "The body ended early.")
        except otlp.MalformedBatchError as error:
            return refusal(400, str(error))
        except otlp.OversizedBatchError as error:
            return refusal(413, str(error))
        if batch.events and not await asyncio.wrap_future(self.keeper.keep(self._labelled(batch.events, request))):
            return refusal(503, "The batch could not be stored. Send it again.")  # The client retries no 500.
        return _acceptance(media_type, batch.unreadable)

    def _labelled(self, events: list[Event], request: Request) -> list[Event]:
        return events


async def _body_of(request: Request) -> bytes:
    body = bytearray()
    if int(request.headers.get("content-length", 0)) > otlp.MAX_BATCH_BYTES:
        raise otlp.OversizedBatchError
    async for chunk in request.stream():
        body += chunk
        if len(body) > otlp.MAX_BATCH_BYTES:
            raise otlp.OversizedBatchError
    return bytes(body)


def _decode(body: bytes, media_type: str, encoding: str, signal: str) -> otlp.Batch:
    body = otlp.gunzip(body) if encoding == "gzip" else body
    return otlp.read_json(body) if media_type == JSON else otlp.read_protobuf(body, (signal,))


def _acceptance(media_type: str, unreadable: int) -> Response:
    rejected = {"rejectedLogRecords": unreadable, "errorMessage": "An api_request needs a time and token counts."}
    answer = {"partialSuccess": rejected} if unreadable else {}
    if media_type == JSON:
        return Response(msgspec.json.encode(answer), media_type=JSON)
    from google.protobuf.json_format import ParseDict
    from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse

    return Response(ParseDict(answer, ExportLogsServiceResponse()).SerializeToString(), media_type=PROTOBUF)


def _refusal(media_type: str, status: int, message: str) -> Response:
    """OTLP asks for a `google.rpc.Status`, in the sender's encoding."""
    if media_type != PROTOBUF:
        return Response(msgspec.json.encode({"message": message}), status, media_type=JSON)
    from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsPartialSuccess

    # Both have their message as field 2, so this gives a Status's bytes without another package.
    return Response(ExportLogsPartialSuccess(error_message=message).SerializeToString(), status, media_type=PROTOBUF)
