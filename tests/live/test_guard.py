import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from ctxtoll.core.units import MINUTE_MS, now_ms
from ctxtoll.files.journal_lines import read_journal
from ctxtoll.hooks import guard
from ctxtoll.install.launch import hook_argv
from ctxtoll.live.guard_status import pause, resume
from ctxtoll.live.statusline import status_line
from tests.support.home import ago, response
from tests.support.hooks import ask_guard, status_payload, tool_payload


def spend(thread, usd=0, context=10, seconds_ago=1, **fields):
    fields.setdefault("stop_reason", "tool_use")
    return thread.add(response(0, round(usd * 50_000), read=context, at=ago(seconds_ago), **fields))


def verdict(session, tool="Agent", agent=None, minutes=0, **fields):
    answer = ask_guard(tool_payload(session, tool, agent, **fields), now_ms() + minutes * MINUTE_MS)[0] or {}
    return "end" if answer.get("continue") is False else answer.get("hookSpecificOutput", {}).get("permissionDecision")


def test_a_calm_session_hears_nothing(home):
    session = spend(home.session(), 24)
    spend(session.agent("a"), 0.5, 150_000)
    assert [guard.run(tool_payload(session, tool, agent)) for tool in ("Bash", "Agent") for agent in ("a", None)] == [
        None
    ] * 4


def test_at_the_first_limit_only_launches_need_consent(home):
    session = spend(home.session(), 13)
    spend(session.agent("a", "workflows/wf_1"), 13)
    assert [verdict(session, tool) for tool in ("Agent", "Task", "Workflow", "Bash")] == ["ask", "ask", "ask", None]
    assert (verdict(session, "Agent", "a"), verdict(session, "Bash", "a")) == ("ask", None)
    assert "guard: at its limit" in status_line(status_payload(session.id), now_ms())
    assert verdict(session, minutes=11) is None


def test_unattended_the_model_is_told_what_to_do_and_the_user_how_to_lift_it(home, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ATTENDED", "0")
    answer = guard.run(tool_payload(spend(home.session(), 26), "Agent"))
    assert answer["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert "$26.00" in answer["hookSpecificOutput"]["permissionDecisionReason"]
    assert "Do not retry" in answer["hookSpecificOutput"]["permissionDecisionReason"]
    assert "ctxtoll guard pause" in answer["systemMessage"]
    assert [(line["action"], line["name"]) for line in read_journal("guard")] == [("refused", "session_usd")]


def test_launches_made_side_by_side_are_counted_exactly(home):
    home.configure("[guard]\nask_agent_burst = 4")
    session = home.session()

    def launch(_):
        payload = json.dumps(tool_payload(session, "Agent"))
        return subprocess.run(hook_argv("guard"), input=payload, capture_output=True, text=True, check=True).stdout

    verdict(session, "Bash")
    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(launch, range(20)))
    assert (answers.count(""), sum('"ask"' in answer for answer in answers)) == (4, 16)


def test_waves_add_up_and_expire_without_any_word_of_an_agent_ending(home):
    session = home.session()
    waves = [{verdict(session, minutes=minute) for _ in range(4)} for minute in range(0, 12, 2)]
    assert waves == [{None}] * 4 + [{"ask"}, {None}]


def test_a_refused_burst_cannot_be_retried_a_minute_later(home):
    session = home.session()
    assert [verdict(session) for _ in range(9)][-2:] == [None, "ask"]
    assert [verdict(session, minutes=minute) for minute in (1, 9, 11)] == ["ask", "ask", None]


@pytest.mark.parametrize(("context", "expected", "replies"), [(30_000, None, 1), (300_000, "ask", 5)])
def test_the_sixth_agent_of_a_burst_waits_for_the_sizes_of_the_first_five(home, context, expected, replies):
    session, numbers = home.session(), iter(range(5))
    assert [ask_guard(tool_payload(session, "Agent")) for _ in range(5)] == [(None, 0)] * 5
    assert ask_guard(tool_payload(session, "Bash")) == (None, 0)
    answer, waited = ask_guard(
        tool_payload(session, "Agent"), meanwhile=lambda: spend(session.agent(f"a{next(numbers)}"), context=context)
    )
    assert (answer and answer["hookSpecificOutput"]["permissionDecision"]) == expected
    assert waited == pytest.approx(replies / 10)


def test_agents_that_never_reply_hold_up_the_next_for_eight_seconds_only(home):
    session, at_ms = home.session(), now_ms()
    answers = [ask_guard(tool_payload(session, "Agent"), at_ms) for _ in range(6)]
    assert answers[-1] == (None, pytest.approx(8))


def test_a_trip_does_not_outlive_setting_the_clock_back(home):
    session = spend(home.session(), 41)
    assert (verdict(session, "Bash", "a"), verdict(session)) == ("deny", "ask")
    assert (verdict(session, "Bash", "a", minutes=-600), verdict(session, minutes=-600)) == (None, None)
    assert "guard" not in status_line(status_payload(session.id), now_ms() - 600 * MINUTE_MS)


def test_consent_lifts_that_session_for_a_while(home):
    home.configure("[guard]\nask_agents = 0")
    session, other = home.session(), home.session()
    assert verdict(session, tool_use_id="asked") == "ask"
    verdict(session, event="PostToolUse", tool_use_id="an earlier launch")
    assert verdict(session) == "ask"
    verdict(session, event="PostToolUse", tool_use_id="asked")
    assert (verdict(session, minutes=29), verdict(other), verdict(session, minutes=31)) == (None, "ask", "ask")


def test_an_agent_that_the_user_allowed_is_not_stopped_before_its_launch_call_ends(home):
    session = spend(home.session(), 50)
    assert verdict(session, tool_use_id="asked") == "ask"
    agent = spend(session.agent("a"))
    agent.path.with_suffix(".meta.json").write_text('{"toolUseId": "asked"}')
    assert verdict(session, "Bash", "a") is None


def test_at_the_second_limit_agents_are_told_then_ended_and_the_main_conversation_goes_on(home):
    session = home.session()
    agent = spend(session.agent("a"), 41)
    assert [verdict(session, "Read", "a") for _ in range(5)] == ["deny"] * 5  # The calls of one reply.
    spend(agent)  # That reply, late on disk.
    assert verdict(session, "Read", "a") == "deny"
    assert verdict(session, "StructuredOutput", "a") is None
    spend(agent)
    assert verdict(session, "Read", "a") == "end"
    news, later = (guard.run(tool_payload(session)) for _ in range(2))
    assert (list(news), later) == (["systemMessage"], None)
    assert "ctxtoll guard pause" in news["systemMessage"]
    assert [line["action"] for line in read_journal("guard")] == ["told", "ended"]


def test_an_agent_with_no_transcript_is_ended_too(home):
    session = spend(home.session(), 41)
    assert [verdict(session, "Read", "a") for _ in range(13)][-2:] == ["deny", "end"]


def test_heavy_agents_stop_before_the_money_is_gone_and_the_stop_outlasts_the_first_to_finish(home):
    session = home.session()
    agents = [spend(session.agent(f"a{number}"), context=300_000) for number in range(4)]
    assert (verdict(session, "Bash", "a0"), verdict(session)) == (None, "ask")
    spend(session.agent("a4"), context=300_000)
    assert verdict(session, "Bash", "a0") == "deny"
    for agent in agents:
        spend(agent, context=300_000, stop_reason="end_turn")
    assert (verdict(session, "Bash", "a4"), verdict(session)) == ("deny", "ask")
    assert verdict(session, "Bash", "a4", minutes=11) is None


@pytest.mark.parametrize("fields", [{"stop_reason": "end_turn"}, {"seconds_ago": 240}])
def test_finished_and_silent_agents_hold_no_context(home, fields):
    session = home.session()
    for number in range(6):
        spend(session.agent(f"a{number}"), context=300_000, **fields)
    assert verdict(session) is None


@pytest.mark.parametrize(("seconds_apart", "expected"), [(1, "deny"), (10, None)])
def test_agents_are_stopped_for_their_pace_and_the_main_conversation_does_not_add_to_it(home, seconds_apart, expected):
    session = home.session()
    for step in range(50, 0, -1):
        for thread in session, session.agent("a"):
            spend(thread, context=300_000, seconds_ago=step * seconds_apart)
    assert verdict(session, "Bash", "a") == expected


def test_the_machine_limit_holds_the_hot_windows_and_not_the_calm_one(home):
    hot, calm = [spend(home.session(), 21) for _ in range(4)], spend(home.session(), 2)
    assert [verdict(session) for session in hot] == [None, None, "ask", "ask"]
    assert (verdict(hot[0], "Bash", "a"), verdict(calm), verdict(calm, "Bash", "a")) == ("deny", None, None)


def test_a_model_without_a_price_is_not_free_and_the_users_prices_count(home):
    assert verdict(spend(home.session(), 26, model="claude-next-9")) == "ask"
    home.configure("[prices.claude-next-9]\ninput = 0.1\noutput = 0.5")
    assert verdict(spend(home.session(), 26, model="claude-next-9")) is None


def test_pause_and_resume(home):
    session, other = spend(home.session(), 41), spend(home.session(), 26)
    assert verdict(session, "Bash", "a") == "deny"
    pause(60)
    assert (verdict(session, "Bash", "a"), verdict(other)) == (None, None)
    assert "guard" not in status_line(status_payload(session.id), now_ms())
    resume()
    pause(5, session.id)
    assert (verdict(session), verdict(other), verdict(session, minutes=6)) == (None, "ask", "ask")
    resume()
    assert verdict(session) == "ask"


def test_the_commands(home):
    assert "The guard is off" in home.run("guard").stdout
    home.run("enable", "guard")
    session, unhooked = spend(home.session(), 41), spend(home.session(), 3)
    verdict(session, "Bash", "a")
    status = home.json("guard", "status")
    assert status["machine_usd"] == pytest.approx(44, abs=0.01)
    assert [(row["session_id"], row["state"]) for row in status["sessions"]] == [
        (session.id, "stopping"),
        (unhooked.id, "calm"),
    ]
    assert "told 1 agent to report" in home.run("guard", "status").stdout
    home.run("guard", "pause", "--session", session.id[:8])
    assert verdict(session) is None
    home.run("guard", "resume")
    assert verdict(session) == "ask"


def test_faulty_settings_leave_the_last_good_ones_in_force(home):
    session = spend(home.session(), 6)
    home.configure("\ufeff[guard]\r\nask_session_usd = 5\r\n")
    assert verdict(session) == "ask"
    home.configure("[guard]\nask_session_usd = 'a lot'")
    assert verdict(session) == "ask"
    assert "ask_session_usd" in home.run("guard", status=1).stderr
    home.configure("")
    assert verdict(session) is None


@pytest.mark.parametrize("name", ["guard", "pointer", "statusline"])
def test_the_usual_path_imports_nothing_slow(home, name):
    session = spend(home.session(), 1)
    python, *arguments = hook_argv(name)
    for _ in range(2):
        payload = json.dumps(status_payload(session.id) if name == "statusline" else tool_payload(spend(session)))
        command = [python, "-X", "importtime", *arguments]
        imports = subprocess.run(command, input=payload, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert f"ctxtoll.hooks.{name}" in modules
    assert not modules & {"typing", "dataclasses", "pathlib", "datetime", "msgspec", "subprocess", "sqlite3"}
