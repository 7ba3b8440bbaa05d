"""Autopilot in the real client."""

import json
import re

import pytest

from ctxtoll.distill.rules import NOTE_HEADING
from ctxtoll.files.state import read_state
from ctxtoll.install.installer import enable
from ctxtoll.store import stash
from tests.support.fake_api import Reply, call, thinking

SHOW_VARIABLES = 'echo "percent=$CLAUDE_AUTOCOMPACT_PCT_OVERRIDE window=${CLAUDE_CODE_AUTO_COMPACT_WINDOW-unset}."'


def paired(request):
    """Every result is the tool's own, where the client would make one up for a call that had lost it."""
    calls, results = request.blocks("tool_use"), request.blocks("tool_result")
    return {block["id"] for block in calls} == {block["tool_use_id"] for block in results} and not any(
        "missing" in result for result in request.results
    )


def test_a_long_tool_loop_is_distilled_and_all_that_steers_it_stays(client, autopilot, home):
    skill = client.config / "skills" / "tidy" / "SKILL.md"
    skill.parent.mkdir()
    skill.write_text("---\nname: tidy\ndescription: Tidies.\n---\nThe body of the skill.", encoding="utf-8")
    nested = autopilot.read(5, "nested")
    (client.cwd / "nested" / "CLAUDE.md").write_text("The nested rule.", encoding="utf-8")
    client.settings(hooks={"SessionStart": [{"hooks": [{"type": "command", "command": "echo Said at the start."}]}]})
    client.env["CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"] = "90"
    todos = [{"content": "An open to-do.", "status": "pending", "activeForm": "Doing"}]

    with client.conversation() as conversation:

        def type_meanwhile(_):
            conversation.send("Typed mid-turn.")
            return call("Bash", command="sleep 0.2")

        opening = [[thinking(), "Words of a reply.", nested], call("Skill", skill="tidy"), type_meanwhile]
        parallel = [autopilot.read(), call("TodoWrite", todos=todos), autopilot.read()]
        client.api.play([*opening, parallel, *autopilot.reads(16), call("Bash", command=SHOW_VARIABLES), "Finished."])
        result = conversation.ask("The prompt.")

    last = client.api.last
    assert result["result"] == "Finished."
    assert paired(last)
    for words in "The prompt.", "Words of a reply.", "Typed mid-turn.", "The body of the skill.", "The nested rule.":
        assert last.text.count(words) == 1, words
    assert last.text.count("Said at the start.") == 1
    assert b"An open to-do." in last.raw
    assert "secret-2-" not in last.text
    assert not last.blocks("thinking")
    assert last.results[-1].startswith("percent=90 window=unset.")
    assert "secret-2-" in stash.get(re.search(r"file-2.txt.*?ctxtoll recall (\w+)", last.text)[1])[0]

    edit = autopilot.edits()[0]
    first = next(request for request in client.api.requests if NOTE_HEADING in request.text)
    assert edit["reason"] == "break-even"
    assert edit["tokens_after"] == pytest.approx(first.context_tokens, rel=0.05)
    lines = [event["text"] for event in conversation.events if event.get("subtype") == "ui_log"]
    assert len(lines) == len(autopilot.edits())
    assert re.fullmatch(r"Distilled: \d+k → \d+k tokens. It pays off after about \d+ requests.", lines[0])
    assert lines[0] not in last.text

    assert home.json("usage")["totals"]["requests"] == len(client.api.requests)
    for report in home.json("usage"), home.json("why"):
        assert report["totals"]["cost_usd"] == pytest.approx(client.api.cost_usd)
    [watched] = home.json("watch", "--once")["sessions"]
    assert watched["context_tokens"] == last.context_tokens
    copy = home.json("distill", result["session_id"])
    client.api.play()
    client.run("Go on.", "--resume", copy["session_id"])
    assert paired(client.api.last)
    for words in "The prompt.", "Words of a reply.", "Typed mid-turn.", "The body of the skill.", "Finished.":
        assert client.api.last.text.count(words) == 1, words


@pytest.mark.parametrize("model", ["opus", "claude-sonnet-4-5"])
def test_a_session_from_before_autopilot_is_distilled_when_taken_up_cold(client, cabin, model):
    client.env["ANTHROPIC_MODEL"] = model
    session_id = cabin.cold_session()
    before = client.api.last.context_tokens
    enable("autopilot", {"cold_only": True})
    client.run("Go on.", "--resume", session_id)
    assert [edit["reason"] for edit in cabin.edits()] == ["cold"]
    assert client.api.last.context_tokens < before - 20_000
    assert "Go on." in client.api.last.text
    assert ("Read a file again" in client.api.last.text) == (model != "opus")
    assert not client.api.of("compaction")


def test_text_that_costs_half_the_estimate_is_still_sized_rightly(client, autopilot, monkeypatch):
    monkeypatch.setattr("tests.support.fake_api_cache.CHARS_PER_TOKEN", 4.4)
    client.run("Go on.", "--resume", autopilot.cold_session())
    [edit] = autopilot.edits()
    before, after = (request.context_tokens for request in client.api.requests[-2:])
    assert edit["tokens_before"] - edit["tokens_after"] == pytest.approx(before - after, rel=0.1)


def test_cold_only_leaves_a_warm_cache_alone_and_shows_what_could_go(client, cabin):
    enable("autopilot", {"cold_only": True})
    client.subscribe()
    client.api.play(cabin.reads(14))
    session_id = client.run("Read.")["session_id"]
    client.age(1000)
    client.api.play()
    client.run("Go on.", "--resume", session_id)
    assert not cabin.edits()
    assert client.api.last.usage["cache_creation_input_tokens"] < 1000
    assert read_state(f"droppable-{session_id}")["tokens"] == pytest.approx(14 * 8400, rel=0.05)


def test_a_model_switch_is_a_cold_cache(client, autopilot):
    client.api.play(autopilot.reads(4))
    with client.conversation() as conversation:
        for line in "Read.", "/model sonnet", "Go on.":
            conversation.ask(line)
    assert [edit["reason"] for edit in autopilot.edits()] == ["cold"]


def test_subagents_side_by_side_are_distilled_and_no_shell_sees_our_variables(client, autopilot):
    agent = call("Agent", description="Read", prompt="The agent's task.", run_in_background=False)
    client.settings(hooks={"SessionStart": [{"hooks": [{"type": "command", "command": "echo Said at the start."}]}]})
    show = call("Bash", command=SHOW_VARIABLES)
    steps = [show, *(autopilot.read(900) for _ in range(5)), *[show] * 6]
    client.api.play([[agent] * 3, show, "Finished."], subagent=[*steps, "The report."])
    assert client.run("Go.")["result"] == "Finished."
    assert len({edit["agent_id"] for edit in autopilot.edits()} - {""}) == 3
    assert client.api.last.text.count("The report.") == 3
    for request in client.api.requests:
        assert paired(request)
        assert request.text.count("Said at the start.") == (request.kind == "main")
        assert set(re.findall(r"percent=[\d.]* window=\w+\.", request.text)) <= {"percent= window=unset."}


def test_compact_and_the_real_threshold_still_buy_their_summaries(client, cabin):
    enable("autopilot")
    client.api.play(["One.", Reply("Two.", context_tokens=380_000)])
    with client.conversation() as conversation:
        for line in "First.", "Second.", "Third.", "/compact":
            conversation.ask(line)
    assert [request.kind for request in client.api.requests] == ["main"] + ["main", "compaction"] * 2
    assert not cabin.edits()


def test_a_recalled_result_stays_through_the_next_distillation(client, autopilot):
    session_id = autopilot.cold_session()
    client.allowed_tools = ["Read"]

    def recall(request):
        return call("Bash", command=re.search(r"file-1.txt.*?(ctxtoll recall \w+)", request.text)[1])

    client.api.play([recall, *autopilot.reads(4)])
    client.run("Look again.", "--resume", session_id)
    client.age(4000)
    client.run("Go on.", "--resume", session_id)
    assert len(autopilot.edits()) == 2
    assert "secret-1-" in client.api.last.text
    assert "secret-5-" not in client.api.last.text
    assert read_state(f"autopilot-{session_id}-main")["policy"]["recalls"] == 1


def test_a_held_out_session_is_left_alone_and_reported(client, autopilot, home):
    home.configure("[autopilot]\nholdout = 1")
    client.run("Go on.", "--resume", autopilot.cold_session())
    assert not autopilot.edits()
    report = home.json("autopilot")
    assert (report["autopilot_sessions"], report["holdout_sessions"]) == (0, 1)
    assert report["rows"][0]["holdout"]["value"] == pytest.approx(client.api.cost_usd / len(client.api.requests))


def test_the_terminal_shows_one_line_and_repeats_nothing(client, autopilot):
    client.api.play([["An early reply.", autopilot.read()], *autopilot.reads(14), "Finished."])
    with client.terminal(rows=100) as terminal:
        terminal.send("Read every file.")
        screen = terminal.wait_for("Finished.")
    assert screen.count("Distilled: ") == len(autopilot.edits()) > 0
    assert (screen.count("Read every file."), screen.count("An early reply.")) == (1, 1), screen
    assert "ctxtoll recall" not in screen
    assert "secret-1-" not in json.dumps(client.api.last.messages)
