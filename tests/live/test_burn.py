import json
import os
from collections import defaultdict
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxtoll.core.units import MINUTE_MS, now_ms
from ctxtoll.files.journal_lines import read_journal
from ctxtoll.live.burn import Burn
from ctxtoll.live.machine import machine_burn
from ctxtoll.sources.requests import parse_time_ms
from ctxtoll.sources.tail import Response, read_tail
from tests.support.home import ago, prompt, response
from tests.support.hooks import ask_guard, tool_payload

DOLLAR = {"input": 250_000, "output": 0}


def burned(session):
    burn = Burn(session.id, now_ms())
    burn.catch_up(str(session.path), "shop", {})
    return burn.cost_usd


def test_it_agrees_with_the_ledger(home):
    at, session = ago(5), home.session()
    advisor = {"type": "advisor_message", "model": "claude-fable-5", "input_tokens": 900, "output_tokens": 70}
    session.add(
        response(output=1, id="split", at=at),
        prompt('"usage" "assistant"', at=at, toolUseResult={"usage": {"input_tokens": 10**6}}),
        response(output=900, id="split", at=at),
        b'{"type":"assistant","message":{"usage":\n',
        response(0, 0, id="split", at=at),
        response(write=9000, at=at, usage={"cache_creation": {"ephemeral_1h_input_tokens": 7000}}),
        response(read=80_000, at=at, usage={"speed": "fast", "inference_geo": "us", "iterations": [advisor]}),
        response(read=150_000, at=at, model="claude-haiku-5-5", usage={"server_tool_use": {"web_search_requests": 2}}),
        response(at=at, content=[{"type": "text", "text": "\ud83d"}]),
    )
    echoed = response(read=30_000, at=at)
    session.add({"type": "progress", "timestamp": at, "data": {"agentId": "a", "message": echoed}})
    session.agent("a").add(echoed, response(write=4000, at=at))
    assert burned(session) == pytest.approx(home.totals().cost_usd, abs=1e-5)


def test_only_the_sessions_own_last_ten_minutes_count(home):
    session = home.session().add(
        response(**DOLLAR, at=ago(601)),
        response(**DOLLAR, at=ago(300), requestSessionId="the session that this one was forked from"),
        response(**DOLLAR, at=ago(200)),
        response(**DOLLAR, at=ago(-86_400)),
    )
    assert burned(session) == 1
    assert machine_burn(now_ms()) == {session.id: ("shop", 1)}
    assert machine_burn(now_ms() + 7 * MINUTE_MS) == {}


def test_a_half_written_line_and_a_shortened_file(home):
    session = home.session()
    first, second = (session.line(response(**DOLLAR, at=ago(5))) for _ in range(2))
    assert burned(session) == 0
    assert burned(session.add(first, second[:-9])) == 1
    assert burned(session.add(second[-9:])) == 2
    session.path.write_bytes(first)
    assert burned(session) == 2
    assert burned(session.add(response(**DOLLAR, at=ago(1)))) == 3


def test_it_reads_back_past_long_lines_but_not_into_the_past(home):
    session = home.session().add(response(at=ago(1)), *(response(at=ago(700)) for _ in range(4000)))
    session.add(response(at=ago(50)), prompt("x" * 200_000), response(at=ago(40)))
    found, offset = read_tail(str(session.path), 0, now_ms() - 10 * MINUTE_MS)
    assert (len(found), offset) == (2, session.path.stat().st_size)


@given(st.integers(10**12, 4 * 10**12))
def test_times_are_read_as_the_ledger_reads_them(at_ms):
    stamp = datetime.fromtimestamp(at_ms / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    assert Response(response(at=stamp)).at_ms == parse_time_ms(stamp)


def test_the_defaults_never_trip_on_the_field_sessions(home, field):
    """All on one machine, in the order of their times, with the guard asked at each launch and every two minutes."""
    replies = []
    for path in field.glob("projects/*/*.jsonl"):
        for line in path.read_bytes().split(b"\n"):
            if b'"usage"' in line and (record := json.loads(line))["type"] in ("assistant", "progress"):
                replies.append((parse_time_ms(record["timestamp"]), path.stem, record))
    peak_usd = launches = 0
    unwritten, asked_ms = defaultdict(list), defaultdict(int)
    for at_ms, session_id, record in sorted(replies, key=lambda reply: reply[:2]):
        blocks = (record.get("data", {}).get("message") or record)["message"].pop("content")
        tools = [block["name"] for block in blocks if block.get("name") in ("Agent", "Task", "Workflow")]
        launches += len(tools)
        unwritten[session_id].append(record)
        if tools or at_ms - asked_ms[session_id] > 2 * MINUTE_MS:
            session, asked_ms[session_id] = home.session(session_id).add(*unwritten.pop(session_id)), at_ms
            os.utime(session.path, (at_ms / 1000, at_ms / 1000))
            for tool in tools or ["Workflow"]:  # A workflow's launch meets every limit and adds to no count.
                assert ask_guard(tool_payload(session, tool), at_ms) == (None, 0)
            peak_usd = max(peak_usd, machine_burn(at_ms).get(session_id, ("", 0))[1])
    assert not list(read_journal("guard"))
    assert launches > 10
    assert peak_usd > 10
    print(f"{len(replies)} lines, {launches} launches, at most ${peak_usd:.2f} in ten minutes")
