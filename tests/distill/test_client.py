"""Copies resumed by the real client."""

import json
import re
import shlex
import shutil

import pytest

from ctxtoll.distill.rules import NOTE_HEADING
from ctxtoll.distill.session import distill
from ctxtoll.store import stash
from tests.distill.sessions import PNG, numbered, records_of, resumed, words
from tests.support.client_sessions import wait_until
from tests.support.data import shared_paths
from tests.support.fake_api import Reply, call, thinking
from tests.support.fake_api_cache import blocks_of


def resume(client, session_id, *script):
    client.api.play(main=list(script))
    assert not client.run("Carry on.", "--resume", session_id)["is_error"]
    request = client.api.last
    calls = []
    for message in request.messages:
        blocks = blocks_of(message["content"])
        assert blocks or message["role"] == "system"
        answered = [block.get("tool_use_id") for block in blocks[: len(calls)]]
        assert sorted(answered, key=str) == sorted(calls)
        assert not any(block["type"] == "tool_result" for block in blocks[len(calls) :])
        calls = [block["id"] for block in blocks if block["type"] == "tool_use"]
        assert message["role"] != "assistant" or NOTE_HEADING not in json.dumps(blocks)
    return request


def assert_in_order(request, *phrases):
    sent, position = request.text, 0
    for phrase in phrases:
        position = sent.index(phrase, position)


def work(client, *later_prompts):
    """A session with parallel calls, an edit, an image, thinking and a subagent."""
    for name in "alpha", "beta":
        (client.cwd / f"{name}.txt").write_text(numbered(name), encoding="utf-8")
    (client.cwd / "shot.png").write_bytes(PNG)
    reads = [call("Read", file_path=str(client.cwd / name)) for name in ("alpha.txt", "beta.txt", "shot.png")]
    agent = call("Agent", description="Look", prompt="Look around.", run_in_background=False)
    client.api.play(
        main=[
            [thinking(), "Reading first.", *reads, call("Bash", command="seq 7001 7300")],
            [thinking(), call("Write", file_path=str(client.cwd / "new.txt"), content=numbered("written")), agent],
            [thinking(), "All is read."],
            *(f"Reply to {typed}" for typed in later_prompts),
        ],
        subagent=[numbered("report")],
    )
    with client.conversation() as talk:
        for typed in "Study the files.", *later_prompts:
            session_id = talk.ask(typed)["session_id"]
    return session_id


@pytest.mark.parametrize("rules", ["deep", "basic"])
def test_the_request_has_all_the_talk_and_none_of_the_bulk(client, home, rules):
    session_id = work(client, "Second?", "Third?")
    report = home.json("distill", session_id[:8], "--rules", rules)
    request = resume(client, report["session_id"])
    talk = "Study the files.", "Reading first.", "All is read.", "Second?", "Reply to Second?", "Reply to Third?"
    assert_in_order(request, *talk, "Carry on.")
    for bulk in "alpha line 100", "beta line 100", "7150", "written line 100", "report line 190", "iVBOR":
        assert bulk.encode() not in json.dumps(request.messages).encode()
    assert len(request.blocks("thinking")) == (rules == "basic")  # Only what precedes the first edit.
    assert "report line 20 " in request.text
    assert (NOTE_HEADING in request.text) == (rules == "deep")
    recalled = [stash.get(entry_id)[0] for entry_id in re.findall(r"ctxtoll recall (\w+)", request.text)]
    assert any("alpha line 100" in content for content in recalled)
    assert report["tokens_after"] == pytest.approx(request.context_tokens, rel=0.05)

    again = resume(client, report["session_id"], call("Read", file_path=str(client.cwd / "alpha.txt")))
    assert "alpha line 100" in again.results[-1]


def test_the_latest_turn_is_sent_as_it_was(client):
    client.api.play(
        main=[[thinking(), call("Bash", command="seq 7001 7300"), call("Bash", command="seq 9")], "Counted."]
    )
    session_id = client.run("Count.")["session_id"]
    copy = distill(str(client.transcript(session_id))).session_id
    assert resume(client, copy).messages == resume(client, session_id).messages


def test_a_compacted_session_and_its_fork(client):
    session_id = work(client, "Second?", "/compact")
    client.api.play(main=[call("Bash", command="seq 8001 8300"), "Counted.", "Fifth.", "Sixth."])
    fork = client.run("Count.", "--resume", session_id, "--fork-session")["session_id"]
    for typed in "Five?", "Six?":
        client.run(typed, "--resume", fork)
    request = resume(client, distill(str(client.transcript(fork))).session_id)
    assert_in_order(request, "The work so far.", "Reply to Second?", "Count.", "seq 8001", "Counted.", "Six?", "Sixth.")
    assert "8150" not in request.text
    assert "Study the files." not in request.text


def test_rounds_that_a_compaction_kept_are_still_sent(client):
    steps = [[thinking(), f"Step {n}.", call("Bash", command=f"seq {n}001 {n}300")] for n in (5, 6, 7)]
    client.api.play(main=[*steps[:2], Reply(steps[2], context_tokens=990_000), "Finished.", "Two.", "Three."])
    with client.conversation() as talk:
        session_id = [talk.ask(typed) for typed in ("Count.", "Second?", "Third?")][-1]["session_id"]
    assert_in_order(client.api.last, "The work so far.", "Step 7.", "7150")
    request = resume(client, distill(str(client.transcript(session_id))).session_id)
    assert_in_order(request, "The work so far.", "Step 7.", "seq 7001", "Finished.", "Three.")
    assert "7150" not in request.text


def test_a_rewound_branch_stays_unsent(client):
    session_id = work(client, "Wrong turn?")
    answer = next(
        one for one in records_of(client.transcript(session_id)) if words([one]) == [("assistant", "All is read.")]
    )
    client.api.play(main=["Better.", "Best."])
    client.run("Right turn?", "--resume", session_id, "--resume-session-at", answer["uuid"])
    client.run("Once more?", "--resume", session_id)
    request = resume(client, distill(str(client.transcript(session_id))).session_id)
    assert_in_order(request, "Study the files.", "All is read.", "Right turn?", "Better.", "Best.")
    assert "Wrong turn?" not in request.text
    assert "alpha line 100" not in request.text


def test_an_old_subagent_can_be_reached_after_the_original_is_gone(client, home):
    session_id = work(client, "Second?", "Third?")
    agent_id, source = client.api.of("subagent")[0].agent_id, client.transcript(session_id)
    spent = home.totals()
    report = distill(str(source))
    assert home.totals() == spent
    shutil.rmtree(source.with_suffix(""))
    source.unlink()
    client.allowed_tools.append("SendMessage")
    request = resume(
        client, report.session_id, call("SendMessage", to=agent_id, summary="More", message="One more thing.")
    )
    assert agent_id in request.text.partition("Second?")[0]
    assert_in_order(client.api.of("subagent")[-1], "Look around.", "report line 190", "One more thing.")


def test_mentioned_files_go_too(client):
    (client.cwd / "notes.txt").write_text(numbered("noted"), encoding="utf-8")
    (client.cwd / "shot.png").write_bytes(PNG)
    session_id = client.run("See @notes.txt and @shot.png please.")["session_id"]
    assert b"iVBOR" in client.api.last.raw
    path = str(client.transcript(session_id))
    trimmed, basic = (resume(client, distill(path, level).session_id) for level in ("images", "basic"))
    assert b"iVBOR" not in trimmed.raw + basic.raw
    assert "[image redacted]" in trimmed.text
    assert "noted line 100" in trimmed.text
    assert "noted line 100" not in basic.text


def test_trimming_rescues_a_session_that_the_api_rejects(client, home):
    session_id = work(client)

    def strict(request):
        return Reply("image exceeds 5 MB maximum", status=400) if b"iVBOR" in request.raw else "Fine."

    client.api.play(main=strict)
    copy = home.json("trim-images", session_id)["session_id"]
    asked = len(client.api.of("main"))
    assert client.run("Again.", "--resume", copy)["result"] == "Fine."
    assert len(client.api.of("main")) == asked + 1


def test_the_client_recovers_if_thinking_after_a_trimmed_image_is_refused(client):
    copy = distill(str(client.transcript(work(client))), "images").session_id
    refusal = Reply("messages.3.content.0: Invalid `signature` in `thinking` block", status=400)
    client.api.play(main=lambda request: refusal if request.blocks("thinking") else "Fine.")
    assert client.run("Again.", "--resume", copy)["result"] == "Fine."
    assert client.api.of("main")[-2].blocks("thinking")


def test_in_a_terminal_the_copy_resumes_by_its_title_and_shows_the_talk(client):
    path = str(client.cwd / "new.txt")
    write, edit = (
        call("Write", file_path=path, content="a"),
        call("Edit", file_path=path, old_string="a", new_string="b"),
    )
    client.api.play(main=[call("Bash", command="seq 99"), "One.", "Two.", write, edit, "Three."])
    with client.terminal() as terminal:
        for typed, reply in ("First?", "One."), ("Second?", "Two."), ("Third?", "Three."):
            terminal.send(typed)
            terminal.wait_for(reply)
        source = client.transcript(client.api.last.session_id)
        wait_until(lambda: b"Three." in source.read_bytes())
        report = distill(str(source))
    with client.terminal("--resume", report.title) as terminal:
        screen = terminal.wait_for("Three.")
        print(screen)
    assert "One." in screen
    assert "ctxtoll: a log" not in screen


def test_after_install_the_model_may_recall_and_nothing_else(client):
    client.ctxtoll("install")
    client.allowed_tools = []
    entry_id = stash.put(numbered("kept"))
    commands = (
        f"recall {entry_id} --lines 3",
        "stash prune",
        f"recall {entry_id}; touch made",
        f"recall {entry_id} > made",
    )
    client.api.play(main=[call("Bash", command=f"ctxtoll {command}") for command in commands])
    result = client.run("Go.")
    assert client.api.last.results[0].startswith("kept line 3 of the text")
    assert len(result["permission_denials"]) == 3
    assert not (client.cwd / "made").exists()


@pytest.mark.parametrize("name", ["distill", "trim-images"])
def test_without_mods_the_slash_commands_write_a_copy_with_no_request(client, name):
    session_id = work(client, "Second?", "Third?")
    client.ctxtoll("enable", "commands")
    shutil.rmtree(client.config / "skills", ignore_errors=True)
    asked = len(client.api.requests)
    answer = client.run(f"/{name}", "--resume", session_id)["result"]
    assert len(client.api.requests) == asked
    assert b"iVBOR" not in resume(client, re.search(r"claude --resume (\S+)", answer)[1]).raw


@pytest.mark.parametrize("scenario", shared_paths("client/transcripts/2.[01].[17]*/*"))
def test_older_clients_sessions_resume(client, home, scenario):
    source = max(scenario.glob("config/projects/*/*-*-*.jsonl"), key=lambda path: path.stat().st_size)
    session = home.session(cwd=str(client.cwd)).add(source.read_bytes())
    request = resume(client, distill(str(session.path), "basic").session_id)
    said = [words_said.strip() for _, words_said in words(resumed(records_of(source))) if "API Error" not in words_said]
    assert_in_order(request, *said)


def test_a_transcript_anywhere_gives_a_copy_that_the_printed_line_resumes(client, home):
    (elsewhere := home.path / "from a colleague").mkdir()
    source = shutil.move(client.transcript(work(client, "Second?", "Third?")), elsewhere / "bug.jsonl")
    *_, named = shlex.split(home.run("distill", source).stdout.splitlines()[-1])
    assert_in_order(resume(client, named), "Study the files.", NOTE_HEADING, "Reply to Third?")
