"""Each response counts exactly once."""

import json
import random
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.data import shared_data, shared_paths
from tests.support.home import NOON, prompt, response

LATER = "2026-12-02T12:00:00.000Z"


def by_key(home, kind):
    return {row["key"]: row["requests"] for row in home.json("usage", kind)["rows"]}


def test_split_response_counts_once_with_its_largest_output(home):
    home.session().add(response(output=1, id="m"), prompt(), response(output=90, id="m"), response(output=7, id="m"))
    totals = home.totals()
    assert (totals.requests, totals.input_tokens, totals.output_tokens) == (1, 10, 90)


def test_response_finished_between_two_reads_is_corrected(home):
    session = home.session().add(response(output=1, id="m"))
    assert home.totals().output_tokens == 1
    session.add(response(output=90, id="m"))
    assert (home.totals().requests, home.totals().output_tokens) == (1, 90)


@pytest.mark.parametrize("fork_is_read_first", [False, True])
@pytest.mark.parametrize("names_origin", [False, True])
def test_fork_leaves_copied_requests_with_the_original(home, fork_is_read_first, names_origin):
    origin = {"requestSessionId": "original"} if names_origin else {}
    writes = [
        lambda: home.session("original").add(response(id="a"), response(id="b")),
        lambda: home.session("fork").add(response(id="a", **origin), response(id="b", **origin), response(at=LATER)),
    ]
    for write in reversed(writes) if fork_is_read_first else writes:
        write()
        home.totals()
    assert by_key(home, "session") == {"original": 2, "fork": 1}


def test_replay_under_a_new_request_id_is_no_new_request(home):
    session = home.session().add(response(id="m"))
    session.agent("aside").add(response(id="m", requestId="another"))
    assert home.totals().requests == 1


def test_relay_that_gives_every_response_one_id(home):
    lines = [response(input=size, output=output, id="x", requestId=None) for size in (5, 6, 7) for output in (1, 20)]
    home.session().add(*lines)
    assert (home.totals().requests, home.totals().output_tokens) == (3, 60)


def test_subagents_and_workflow_agents_roll_up_into_their_session(home):
    session = home.session("s").add(response(), prompt(toolUseResult={"usage": {"input_tokens": 999}}))
    session.agent("one").add(response())
    session.agent("two", "workflows/wf_1").add(response())
    assert by_key(home, "session") == {"s": 3}
    assert home.totals().input_tokens == 30


def test_echo_in_a_progress_record_counts_once(home):
    echoes = [
        {"type": "progress", "timestamp": NOON, "data": {"agentId": "a", "message": response(id=id)}} for id in "mn"
    ]
    home.session().add(*echoes).agent("a").add(response(id="m"))
    assert home.totals().requests == 2


def test_synthetic_and_zeroed_replies_are_no_requests(home):
    home.session().add(response(id="m"), response(0, 0, id="m"), response(model="<synthetic>"), response(0, 0))
    assert (home.totals().requests, home.totals().output_tokens) == (1, 100)


def test_advisor_is_priced_under_its_own_model(home):
    advice = {"type": "advisor_message", "model": "claude-fable-5-2", "input_tokens": 1000, "output_tokens": 0}
    home.session().add(response(0, 100, usage={"iterations": [{"type": "message", "output_tokens": 100}, advice]}))
    assert home.totals().cost_usd == pytest.approx((100 * 20 + 1000 * 8) / 1e6)


def shuffled(value, order):
    if not isinstance(value, dict):
        return value
    return {key: shuffled(value[key], order) for key in order.sample(list(value), len(value))}


@given(
    st.lists(
        st.tuples(st.integers(0, 5), st.integers(0, 2), st.integers(1, 999), st.booleans()), min_size=1, max_size=12
    ),
    st.integers(),
)
def test_totals_ignore_key_order_file_order_and_text_that_looks_like_a_record(home, copies, seed):
    for folder in home.claude, home.own:
        shutil.rmtree(folder, ignore_errors=True)
    order, largest = random.Random(seed), {}
    lookalike = json.dumps(response(input=777), separators=(",", ":")) + "\n\u2028"
    for number, file, output, read_now in copies:
        text = lookalike * order.choice([1, 30, 300])
        records = [prompt(text), response(output=output, id=f"m{number}", content=[{"type": "text", "text": text}])]
        spacing = order.choice([(",", ":"), (", ", ": ")])
        lines = [json.dumps(shuffled(one, order), separators=spacing, ensure_ascii=False) for one in records]
        home.session(f"s{file}").add(*(line.encode() + b"\n" for line in lines))
        largest[number] = max(output, largest.get(number, 0))
        if read_now:
            home.totals()
    totals = home.totals()
    assert (totals.requests, totals.input_tokens) == (len(largest), 10 * len(largest))
    assert totals.output_tokens == sum(largest.values())


@pytest.mark.parametrize("case", shared_paths("cases/*"))
def test_counting_case(home, case):
    expected = json.loads((case / "expected.json").read_bytes())
    report = home.json("usage", "daily", "--timezone", expected["timezone"], env={"CLAUDE_CONFIG_DIR": str(case)})
    assert {field: report["totals"][field] for field in expected["totals"]} == pytest.approx(
        expected["totals"], rel=1e-9
    )
    assert report["skipped_lines"] == expected.get("skipped_lines", 0)
    if "requests_by_day" in expected:
        assert {row["key"]: row["requests"] for row in report["rows"]} == expected["requests_by_day"]


@pytest.mark.parametrize("capture", shared_paths("client/transcripts/*/*"))
def test_client_capture(home, capture, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(capture / "config"))
    totals = home.totals()
    assert json.loads((capture / "totals.json").read_bytes())["in_transcripts_max_per_message_id"] == {
        "requests": totals.requests,
        "input_tokens": totals.input_tokens,
        "cache_creation_input_tokens": totals.cache_write_tokens,
        "cache_read_input_tokens": totals.cache_read_tokens,
        "output_tokens": totals.output_tokens,
    }


def test_field_set_gives_the_same_totals_in_every_report(home, field):
    expected = json.loads(shared_data("field", "totals.json").read_bytes())["totals"]
    for kind in "daily", "weekly", "monthly", "session", "project", "branch", "model", "blocks":
        report = home.json("usage", kind, env={"CLAUDE_CONFIG_DIR": str(field)})
        assert {name: report["totals"][name] for name in expected} == expected
        assert {name: sum(row[name] for row in report["rows"]) for name in expected} == expected
