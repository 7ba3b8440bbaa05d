"""Builders for the client's telemetry and cost records, and a running `ctxtoll serve`."""

import http.client
import itertools
import json
import socket
from contextlib import closing, contextmanager
from datetime import datetime

import pytest
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData

from ctxtoll.ingest.history import use_history
from ctxtoll.reports.hidden import hidden_report
from ctxtoll.reports.query import Query
from ctxtoll.sources.otlp import read_json
from ctxtoll.store.events import store_events
from ctxtoll.store.ledger import use_ledger
from tests.support.home import NOON

_numbers = itertools.count(1)


def epoch_ms(at):
    return round(datetime.fromisoformat(at).timestamp() * 1000)


def _attributes(fields):
    kinds = {str: "stringValue", int: "intValue", float: "doubleValue"}
    return [{"key": key, "value": {kinds[type(value)]: value}} for key, value in fields.items() if value is not None]


def event(source, session_id="s", input=1000, output=10, write=0, read=0, at=NOON, **attributes):
    """One `api_request` log record. An attribute given as None is left out."""
    number = next(_numbers)
    fields = {
        "event.name": "api_request",
        "event.timestamp": at,
        "event.sequence": number,
        "session.id": session_id,
        "request_id": f"req_event_{number}",
        "query_source": source,
        "model": "claude-opus-5-6",
        "input_tokens": input,
        "output_tokens": output,
        "cache_creation_tokens": write,
        "cache_read_tokens": read,
    }
    return {"attributes": _attributes(fields | attributes)}


def event_of(reply, session_id, source="repl_main_thread", **attributes):
    """The event for a response that a transcript has too."""
    usage = reply["message"]["usage"]
    names = "input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"
    attributes = {"request_id": reply["requestId"], "model": reply["message"]["model"]} | attributes
    return event(source, session_id, *map(usage.get, names), reply["timestamp"], **attributes)


def as_json(*records, version="2.1.358"):
    resource = {"attributes": _attributes({"service.name": "claude-code", "service.version": version})}
    return json.dumps({"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": records}]}]}).encode()


def as_protobuf(*records):
    return ParseDict(json.loads(as_json(*records)), LogsData()).SerializeToString()


def hear(*records, version="2.1.358"):
    """Put events into the ledger, as the receiver would."""
    events = read_json(as_json(*records, version=version)).events
    use_ledger(lambda ledger: store_events(ledger, events), print)


def cost_state(input, output, write=0, read=0, began="2026-12-01T11:59:00Z", model="claude-opus-5-6", **others):
    usage = {"inputTokens": input, "outputTokens": output, "cacheCreationInputTokens": write}
    models = {model: usage | {"cacheReadInputTokens": read, "costUSD": 99} | others}
    return {"type": "cost-state", "totalCostUSD": 99, "startTime": epoch_ms(began), "modelUsage": models}


def hidden(by=None, **query):
    return use_history(lambda history: hidden_report(history, Query(**query), by))


def requests_by_source():
    return {row.key: row.requests for row in hidden().rows}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    def __init__(self, process, port):
        self.process, self.port = process, port

    def connect(self):
        return closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60))

    def post(self, body, media_type="application/json", path="/v1/logs", headers=()):
        """The answer's status and body. A body that is an iterator is sent in chunks."""
        with self.connect() as connection:
            connection.request("POST", path, body, {"Content-Type": media_type, **dict(headers)})
            answer = connection.getresponse()
            return answer.status, answer.read()


@contextmanager
def serving(home, port=0):
    with home.start("serve", "--port", port, encoding="utf-8") as process:
        try:
            address = process.stdout.readline().partition("http://127.0.0.1:")[2]
            assert address, process.stderr.read()
            yield Server(process, int(address.partition("/")[0]))
        finally:
            process.kill()
        assert "Traceback" not in process.stderr.read()


@pytest.fixture
def server(home):
    with serving(home) as running:
        yield running
