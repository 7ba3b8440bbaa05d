"""`floor` and `hidden` against a repeat `usage`, and how many events the receiver holds."""

import itertools
import json
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

from benchmarks.harness import show_seconds
from tests.support.home import response
from tests.support.otlp import as_json, as_protobuf, event, serving

HIDDEN_SOURCES = ("agent_summary", "prompt_suggestion", "away_summary")
# The client sends about this much beside the attributes that count, and two other events with each request.
PADDING = {f"other.{number}": "x" * 24 for number in range(16)}


def save_telemetry(home):
    """An event for each request in the ledger, and a hidden one for every fifth."""
    path, sources = home.path / "telemetry.jsonl", itertools.cycle(HIDDEN_SOURCES)
    columns = "at_ms, request_id, model, session_id, input, output, write, read"
    with closing(sqlite3.connect(home.own / "ledger.sqlite3")) as ledger, path.open("wb") as file:
        requests = ledger.execute(f"SELECT {columns} FROM requests JOIN lanes ON id = lane")
        while rows := requests.fetchmany(5):
            for at_ms, request_id, model, *facts in rows:
                at = datetime.fromtimestamp(at_ms / 1000, UTC).isoformat()
                file.write(as_json(event("sdk", *facts, at, request_id=request_id, model=model)) + b"\n")
            file.write(as_json(event(next(sources), *facts, at, model=model)) + b"\n")
    return path


def reports(bench):
    home = bench.home()
    home.env["CLAUDE_CONFIG_DIR"] = f"{bench.history()},{home.claude}"
    session = home.session().add(response())
    home.run("usage")

    def race(label, *names):
        commands = [
            bench.ctxtoll(home, name, "--json", before=lambda: session.add(response())) for name in ("usage", *names)
        ]
        for name, command in zip(names, commands[1:], strict=True):
            command.run()
            bench.report(f"First `{name}` after a `usage`, {label}", show_seconds(command.seconds[0]))
        bench.race(*commands, runs=15)
        for name, command in zip(names, commands[1:], strict=True):
            bench.compare(f"Repeat `{name}`, {label}", command, commands[0], "repeat `usage`", "as quick")

    race("1 GB", "floor", "hidden")
    events = home.json("import", save_telemetry(home))["events"]
    race(f"1 GB and {events:,} events", "hidden")


def receiver(bench, encoding, per_batch, senders, events):
    def batch():
        others = [event("", **PADDING, **{"event.name": "tool_result"}) for _ in range(2 * per_batch)]
        return encode(*others, *(event("agent_summary", **PADDING) for _ in range(per_batch)))

    def send(bodies):
        with server.connect() as connection:
            for body in bodies:
                connection.request("POST", "/v1/logs", body, {"Content-Type": media_type})
                connection.getresponse().read()

    encode, media_type = (
        (as_json, "application/json") if encoding == "JSON" else (as_protobuf, "application/x-protobuf")
    )
    home, bodies = bench.home(), [batch() for _ in range(events // per_batch)]
    with serving(home) as server, ThreadPoolExecutor(senders) as pool:
        send([encode()])
        began = time.perf_counter()
        list(pool.map(send, [bodies[number::senders] for number in range(senders)]))
        seconds = time.perf_counter() - began
    # The receiver was killed the moment that it gave its last answer.
    lost = events - sum(row["requests"] for row in json.loads(home.run("hidden", "--json").stdout)["rows"])
    name = f"Receiver, {encoding}, {per_batch} requests a batch, {senders} at once"
    bench.report(name, f"{events / seconds:,.0f} requests a second, {lost} lost", target="2,000, none lost")


def run(bench):
    reports(bench)
    receiver(bench, "JSON", per_batch=100, senders=1, events=10_000)
    receiver(bench, "protobuf", per_batch=100, senders=1, events=5000)
    receiver(bench, "JSON", per_batch=10, senders=1, events=5000)
    receiver(bench, "JSON", per_batch=1, senders=32, events=5000)
