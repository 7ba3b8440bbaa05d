import gzip
import json
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxtoll.sources.otlp import MAX_BATCH_BYTES, MalformedBatchError, read_json, read_protobuf
from tests.support.otlp import as_json, as_protobuf, event, free_port, hidden, requests_by_source, serving

PROTOBUF = "application/x-protobuf"
GZIP = {"Content-Encoding": "gzip"}


def test_every_encoding_is_stored_before_the_answer_and_a_repeat_adds_nothing(server):
    records = [event("agent_summary") for _ in range(5)]
    chunked = as_json(records[4])
    for _ in range(2):
        assert server.post(as_json(records[0]), "application/json; charset=utf-8") == (200, b"{}")
        assert server.post(as_protobuf(records[1]), PROTOBUF) == (200, b"")
        assert server.post(gzip.compress(as_json(records[2])), headers=GZIP)[0] == 200
        assert server.post(gzip.compress(as_protobuf(records[3])), PROTOBUF, headers=GZIP)[0] == 200
        assert server.post(iter([chunked[:50], chunked[50:]]))[0] == 200
    server.process.kill()
    assert requests_by_source() == {"agent_summary": 5}
    assert hidden().totals.hidden_usd == pytest.approx(5 * (1000 * 4 + 10 * 20) / 1e6)


def test_addresses_and_prompts_never_reach_the_disk(home, server):
    private = {"user.email": "kim@example.com", "user.id": "u-7781", "organization.id": "o-9913", "prompt": "my secret"}
    prompt = event("", **private | {"event.name": "user_prompt", "prompt": "my secret \ud83d"})
    assert server.post(as_json(prompt, event("away_summary", **private)))[0] == 200
    assert requests_by_source() == {"away_summary": 1}
    stored = b"".join(path.read_bytes() for path in home.own.rglob("*") if path.is_file())
    assert not [value for value in private.values() if value.encode() in stored]


def test_bad_bodies_are_refused_and_the_next_one_is_stored(server):
    good, padding = as_json(event("compact")), b" " * MAX_BATCH_BYTES
    for body in b"", b"{", b"[]", b'{"resourceLogs": 3}', b'{"name": 1}', good[:-9], b"[" * 100_000, b"\xff\xfe":
        assert server.post(body)[0] == 400, body[:30]
    assert server.post(as_protobuf(event("compact"))[:-9], PROTOBUF)[0] == 400
    assert server.post(good, PROTOBUF)[0] == 400
    assert server.post(good, headers=GZIP)[0] == 400
    assert server.post(gzip.compress(good)[:-9], headers=GZIP)[0] == 400
    assert server.post(good + padding)[0] == 413
    assert server.post(iter([good, padding]))[0] == 413
    assert server.post(gzip.compress(good + padding), headers=GZIP)[0] == 413
    assert server.post(good, "text/plain")[0] == 415
    assert server.post(good, headers={"Content-Encoding": "br"})[0] == 415
    assert server.post(good, headers={"Origin": "https://example.com"})[0] == 403
    assert server.post(b'{"resourceMetrics": []}', path="/v1/metrics")[0] == 200
    assert requests_by_source() == {}
    assert server.post(good)[0] == 200
    assert requests_by_source() == {"compact": 1}


def test_one_bad_record_costs_only_itself(server):
    bad = [event("compact", input=-1), event("compact", input="NaN"), event("compact", input=10**30)]
    status, answer = server.post(as_json(*bad, event("compact", input="1000", output=10.0)))
    assert (status, json.loads(answer)["partialSuccess"]["rejectedLogRecords"]) == (200, 3)
    assert [(row.requests, row.input_tokens, row.output_tokens) for row in hidden().rows] == [(1, 1000, 10)]


def test_many_senders_lose_nothing_while_reports_run(server):
    bodies = [as_json(*(event("agent_summary", f"s{number % 7}") for _ in range(10))) for number in range(100)]
    with ThreadPoolExecutor(12) as pool:
        answers = pool.map(server.post, bodies * 2)
        hidden()
        assert {status for status, _ in answers} == {200}
    assert requests_by_source() == {"agent_summary": 1000}


def test_a_batch_that_cannot_be_stored_gets_the_status_that_the_client_retries(home, server):
    body = as_json(event("compact"))
    with closing(sqlite3.connect(home.own / "ledger.sqlite3")) as ledger:
        (version,) = ledger.execute("PRAGMA user_version").fetchone()
        ledger.execute("PRAGMA user_version = 999")
        assert server.post(body)[0] == 503
        ledger.execute(f"PRAGMA user_version = {version}")
    assert server.post(body)[0] == 200
    assert requests_by_source() == {"compact": 1}


def test_our_own_server_is_reused_and_a_strangers_port_is_named(home):
    port = free_port()
    with serving(home, port):
        assert "already serving" in home.run("serve", "--port", port).stdout
    with socket.create_server(("127.0.0.1", port)):
        assert f"port {port}: another program" in home.run("serve", "--port", port, status=1).stderr


@given(st.integers(0, 400), st.binary(max_size=6), st.integers(0, 6), st.booleans())
def test_a_damaged_batch_is_read_or_refused(place, junk, cut, is_json):
    body = (as_json if is_json else as_protobuf)(event("compact"))
    try:
        batch = (read_json if is_json else read_protobuf)(body[:place] + junk + body[place + cut :])
    except MalformedBatchError:
        return
    assert len(batch.events) + batch.unreadable <= 1
    assert all(min(found.input, found.output, found.write, found.read) >= 0 for found in batch.events)


SAVED = {
    "lines": lambda one, two: b"\xef\xbb\xbf" + as_json(one) + b"\r\n\r\n" + as_json(two),
    "indented": lambda *both: json.dumps(json.loads(as_json(*both)), indent=2).replace("\n", "\r\n").encode(),
    "gzip": lambda *both: gzip.compress(as_json(*both)),
    "protobuf": as_protobuf,
    "framed": lambda *both: b"".join(len(body).to_bytes(4) + body for body in map(as_protobuf, both)),
}


@pytest.mark.parametrize("form", SAVED)
def test_import_reads_each_way_of_saving_once(home, form):
    (home.path / "saved").write_bytes(SAVED[form](event("compact"), event("compact")))
    result = home.json("import", "saved", "saved")
    assert (result["events"], result["new_events"], requests_by_source()) == (4, 2, {"compact": 2})


def test_import_goes_on_past_what_it_cannot_read_and_says_so(home):
    (folder := home.path / "saved").mkdir()
    (folder / "a.jsonl").write_bytes(b"\n".join([as_json(event("compact")), b'{"resourceL', as_json(event("compact"))]))
    (folder / "b.txt").write_text("Some notes.", encoding="utf-8")
    done = home.run("import", folder, "-", stdin=as_json(event("compact")).decode(), status=1)
    assert "a.jsonl: Line 2" in done.stderr
    assert "b.txt: Not OTLP" in done.stderr
    assert requests_by_source() == {"compact": 3}
