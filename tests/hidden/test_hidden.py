import json

import pytest

from tests.support.data import shared_data, shared_paths
from tests.support.home import prompt, response
from tests.support.otlp import cost_state, event, event_of, hear, hidden, requests_by_source


def at(minute):
    return f"2026-12-01T12:{minute:02}:00.000Z"


def hidden_input():
    return {row.key: row.input_tokens for row in hidden().rows}


def coverage():
    sessions = hidden().sessions
    return sessions.whole, sessions.partly, sessions.unknown


def record_compaction(session, request_id="req_compact"):
    usage = {"input_tokens": 500, "output_tokens": 0}
    sides = [{"sent": {"model": "claude-opus-5-6"}}, {"came": {"requestId": request_id, "usage": usage}}]
    calls = session.agent("model-calls")
    calls.path = session.path.with_suffix("") / "subagents" / "model-calls" / "calls.jsonl.record"
    for side in sides:
        calls.add({"type": "attachment", "attachment": {"source": "compact", **side}, "timestamp": at(1)})
        hidden()


def test_with_no_set_up_the_last_total_less_the_transcripts_is_hidden(home):
    session = home.session().add(response(100, 10), cost_state(150, 10), prompt(at=at(5)), response(100, 10, at=at(6)))
    session.agent("a").add(response(300, 10, at=at(7)))
    session.add(*[cost_state(1500, 130, model="us.anthropic.claude-opus-5-6-v1:0[1m]")] * 2)
    report = home.json("hidden")
    assert [(row["key"], row["requests"], row["cost_usd"]) for row in report["rows"]] == [("unattributed", None, 0.006)]
    assert report["totals"] == pytest.approx(
        {"cost_usd": 0.0086, "visible_usd": 0.0026, "hidden_usd": 0.006, "hidden_share": 0.697674}
    )


@pytest.mark.parametrize("ending", [[], [cost_state(99, 500)]], ids=["no total", "a total that is too small"])
def test_a_session_that_cannot_be_judged_is_unknown_not_zero(home, ending):
    home.session().add(response(100, 10), *ending)
    assert (hidden().totals.hidden_usd, coverage()) == (None, (0, 0, 1))
    assert "Not measured" in home.run("hidden").stdout


def test_a_total_that_leaves_nothing_over_is_a_true_zero(home):
    home.session().add(response(100, 10), cost_state(100, 10))
    assert (hidden().totals.hidden_usd, coverage()) == (0, (1, 0, 0))


@pytest.mark.parametrize("pauses", [(), (0,), (1,), (2,), (3,), (1, 2), range(5)])
def test_a_resumed_session_is_judged_up_to_its_total_however_it_was_read(home, pauses):
    session = home.session()
    lines = [prompt(), response(100, 0, at=at(1)), cost_state(130, 0), prompt(at=at(5)), response(100, 0, at=at(6))]
    for number, line in enumerate(lines):
        session.add(line)
        if number in pauses:
            hidden()
    assert (hidden_input(), coverage()) == ({"unattributed": 30}, (0, 1, 0))


def copied(reply, payer):
    return reply | {"requestSessionId": payer.id}


def test_forks_do_not_count_their_ancestors_again(home):
    first, second = response(100, 0, at=at(1)), response(100, 0, at=at(3))
    parent = home.session().add(first, cost_state(101, 0))
    fork = home.session().add(copied(first, parent), second, cost_state(211, 0))
    home.session().add(copied(first, parent), response(100, 0, at=at(5)), cost_state(301, 0))
    home.session().add(copied(first, parent), copied(second, fork), response(100, 0, at=at(7)), cost_state(1311, 0))
    parent.add(prompt(at=at(8)), response(100, 0, at=at(9)), cost_state(10_201, 0))
    assert (hidden_input(), coverage()) == ({"unattributed": 11_111}, (4, 0, 0))


def test_a_fork_that_does_not_name_its_parent_is_known_by_its_start_time(home):
    first = response(100, 0, at=at(1))
    home.session().add(first, cost_state(101, 0))
    home.session().add(first, response(100, 0, at=at(3)), cost_state(211, 0))
    assert hidden_input() == {"unattributed": 11}


def test_a_fork_is_unknown_until_its_parents_total_is_read(home):
    first, parent = response(100, 0, at=at(1)), home.session()
    home.session().add(copied(first, parent), response(100, 0, at=at(3)), cost_state(211, 0))
    assert hidden().totals.hidden_usd is None
    parent.add(first, cost_state(101, 0))
    assert hidden_input() == {"unattributed": 11}


@pytest.mark.parametrize("request_id", ["req_compact", None])
@pytest.mark.parametrize("telemetry_first", [True, False])
def test_each_request_counts_once_across_all_sources(home, telemetry_first, request_id):
    session, reply = home.session(), response(100, 0)
    events = [
        event_of(reply, session.id),
        event("compact", session.id, 500, 0, request_id=request_id),
        event("agent_summary", session.id, 2000, 0),
    ]
    hear(*events * telemetry_first)
    hidden()
    record_compaction(session.add(reply), request_id)
    hear(*events)
    session.add(cost_state(2607, 0))
    assert hidden_input() == {"agent_summary": 2000, "compact": 500, "unattributed": 7}
    assert home.totals().input_tokens == 100


def test_a_compaction_is_named_without_telemetry_but_does_not_make_its_session_known(home):
    record_compaction(home.session().add(response()))
    assert (requests_by_source(), coverage()) == ({"compact": 1}, (0, 0, 1))


def test_behind_a_gateway_with_no_request_ids_turns_are_matched_by_their_counts(home):
    reply = response(100, 5, read=9000) | {"requestId": None}
    session = home.session().add(reply)
    twins = [event_of(reply, session.id, "prompt_suggestion") for _ in range(2)]
    for _ in range(2):
        hear(event_of(reply, session.id), *twins)
    assert (requests_by_source(), coverage()) == ({"prompt_suggestion": 2}, (1, 0, 0))


def test_an_event_is_matched_whichever_session_it_names(home):
    early, late = response(), response()
    session = home.session().add(early)
    hidden()
    hear(event_of(early, None), event_of(late, None))
    assert requests_by_source() == {"repl_main_thread": 1}
    session.add(late)
    assert requests_by_source() == {}


def test_shares_and_groups(home):
    cold = response(0, 0, write=60_000)
    session = home.session().add(cold)
    home.session(cwd="/home/user/blog").add(response(10**6))  # Unknown, so in no share.
    hear(event_of(cold, session.id), event("agent_summary", session.id, 0, 0, write=20_000), version="2.1.99")
    later = {"at": "2026-12-08T12:00:00Z", "model": "claude-sonnet-5-6-20261101"}
    hear(*(event("agent_summary", session.id, 0, 0, read=500_000, **later) for _ in range(2)))
    (row,) = hidden().rows
    assert (row.cost_usd, row.cost_share, row.request_share, row.cold_usd, row.cold_share) == (
        0.2,
        0.4,
        0.75,
        0.1,
        0.25,
    )

    def split(by):
        return [(group.key, sum(row.requests for row in group.rows)) for group in hidden(by).groups]

    assert split("week") == [("2026-11-30", 1), ("2026-12-07", 2)]
    assert split("model") == [("claude-opus-5-6", 1), ("claude-sonnet-5-6", 2)]
    assert split("version") == [("2.1.99", 1), ("2.1.358", 2)]
    assert hidden(since="2026-12-02").rows[0].requests == 2
    assert hidden(project="blog").rows == []
    assert "2026-12-07" in home.run("hidden", "--by", "week").stdout


def test_events_are_priced_one_by_one_and_follow_a_corrected_table(home):
    haiku = {"model": "claude-haiku-5-5", "output": 0}
    hear(event("a", input=100_000, **haiku), event("a", input=200_000, **haiku), event("b", output=0, speed="fast"))
    hear(event("c", model="claude-new-9"))
    assert [row.cost_usd for row in hidden().rows] == [0.11, 0.008, None]
    home.configure(
        "[prices.claude-haiku-5-5]\nlong_context = {above_tokens = 500000, input_factor = 5, output_factor = 5}"
    )
    assert hidden().rows[0].cost_usd == 0.03
    assert "No price for claude-new-9" in home.run("hidden").stderr


@pytest.mark.parametrize("capture", shared_paths("client/telemetry/*"))
def test_real_captures_give_the_clients_own_total_with_and_without_telemetry(home, monkeypatch, capture):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(capture))
    lines = next(capture.glob("projects/*/*.jsonl")).read_bytes().splitlines()
    total = [json.loads(line) for line in lines if b'"cost-state"' in line][-1]["totalCostUSD"]
    assert hidden().totals.cost_usd == pytest.approx(total)
    assert home.json("import", capture / "otlp")["events"] == 27
    once = dict.fromkeys(("generate_session_title", "compact", "side_question", "away_summary"), 1)
    assert requests_by_source() == {"agent_summary": 2, **once}
    assert hidden().totals.cost_usd == pytest.approx(total)


@pytest.mark.parametrize(
    ("scenario", "expected"), [("compaction", {"compact": 2}), ("fork-resume", {}), ("subagent", {})]
)
def test_real_transcripts_leave_nothing_unexplained(monkeypatch, scenario, expected):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(shared_data("client/transcripts/2.1.358", scenario, "config")))
    assert (requests_by_source(), coverage()[1:]) == (expected, (0, 0))
