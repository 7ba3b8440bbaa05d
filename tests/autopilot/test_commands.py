"""`/distill` and `/trim-images` in a running client, with autopilot off."""

import base64
import re

import pytest

from ctxtoll.install.installer import enable, install
from ctxtoll.store import stash
from tests.support.fake_api import call, thinking

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}


@pytest.fixture(autouse=True)
def installed(client):
    install()
    yield
    assert not client.api.of("compaction")


def run_command(conversation, line):
    conversation.ask(line)
    conversation.result()  # The compaction that the command asks for ends on its own.


@pytest.mark.parametrize("with_autopilot", [False, True])
def test_distill_shrinks_the_running_session_without_a_request(client, cabin, with_autopilot):
    if with_autopilot:
        enable("autopilot")
    client.api.play([*cabin.reads(4), "I have read them."])
    with client.conversation() as conversation:
        session_id = conversation.ask("Read the files.")["session_id"]
        run_command(conversation, "/distill")
        assert len(client.api.requests) == 5
        assert conversation.ask("Go on.")["session_id"] == session_id
    assert "secret-1-" not in client.api.last.text
    assert "I have read them." in client.api.last.text
    [edit] = cabin.edits()
    assert edit["tokens_after"] == pytest.approx(client.api.last.context_tokens, rel=0.05)


def test_trim_images_takes_every_image_and_nothing_else(client, cabin):
    (client.cwd / "art").mkdir()
    (client.cwd / "art" / "CLAUDE.md").write_text("The nested rule.", encoding="utf-8")
    (client.cwd / "art" / "shot.png").write_bytes(base64.b64decode(PIXEL))
    (client.cwd / "CLAUDE.md").write_text("The project's rule.", encoding="utf-8")
    look = call("Read", file_path=str(client.cwd / "art" / "shot.png"))
    client.api.play(["A first reply.", [thinking(), look, cabin.read()], "A second reply.", "A third reply."])
    with client.conversation() as conversation:
        conversation.ask([{"type": "text", "text": "The first prompt."}, IMAGE])
        conversation.ask("The second prompt.")
        conversation.ask([IMAGE])
        before = client.api.last
        run_command(conversation, "/trim-images")
        conversation.ask("Go on.")
    last = client.api.last
    assert (before.raw.count(b'"type":"image"'), last.raw.count(b'"type":"image"')) == (3, 0)
    words = "The first prompt.", "A first reply.", "The second prompt.", "The nested rule.", "A second reply."
    assert re.findall("|".join(words), last.text) == list(words)
    assert last.text.count("secret-1-") == 400
    for opening in "The project's rule.", "# Environment", "skills are available", "Today's date", "Attribution for":
        assert last.text.count(opening) == 1, opening
    entries = re.findall(r"\[image redacted\] \(ctxtoll recall (\w+)\)", last.text)
    assert [stash.get(entry)[1] for entry in entries] == ["image/png"] * 3


def test_in_a_terminal_it_says_what_it_did(client, cabin):
    client.api.play([*cabin.reads(4), "I have read them."])
    with client.terminal(rows=100) as terminal:
        terminal.send("Read the files.")
        terminal.wait_for("I have read them.")
        terminal.send("/trim-images")
        terminal.wait_for("This session has no images.")
        terminal.send("/distill")
        terminal.wait_for("Distilled: ")
        terminal.send("Go on.")
        screen = terminal.wait_for("Done.")
    assert screen.count("I have read them.") == 1, screen
    assert "secret-1-" not in client.api.last.text


@pytest.mark.parametrize("obstacle", ["mod off", "no /compact"])
def test_where_it_cannot_act_in_place_it_writes_a_copy(client, cabin, obstacle):
    session_id = cabin.cold_session()
    if obstacle == "mod off":
        client.settings(enabledPlugins={"ctxtoll-inplace@skills-dir": False})
    else:
        client.env["DISABLE_COMPACT"] = "1"
    assert "claude --resume" in client.run("/distill", "--resume", session_id)["result"]
    assert len(client.api.requests) == 5
    assert not cabin.edits()


def test_a_projects_own_command_of_that_name_is_left_alone(client, cabin):
    (client.config / "commands" / "distill.md").write_text("Boil the notes down.", encoding="utf-8")
    client.run("/distill")
    assert "Boil the notes down." in client.api.last.text
