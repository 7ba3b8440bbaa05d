"""An untidy session in the real client, shrunk in each way, in place and then as a copy."""

import json
import re

import pytest

from ctxtoll.install.installer import install
from ctxtoll.store import stash
from tests.autopilot.test_commands import IMAGE, run_command
from tests.autopilot.test_in_the_client import paired
from tests.support.fake_api import call, thinking


def text(words):
    return {"type": "text", "text": words}


def said(request):
    return re.findall(r"said-\w+", request.text)


def untidy_session(client, cabin, conversation):
    def typing(content):
        def reply(_):
            conversation.send(content)
            return [call("Bash", command="sleep 0.3; seq 5000 5300"), cabin.read(50)]

        return reply

    client.api.play(
        [
            [thinking(), "said-before", cabin.read(50), "said-between", cabin.read(50), "said-after"],
            typing([text("said-with-image"), IMAGE]),
            typing("Token usage: said-like-a-nudge"),
            [call("Bash", command="true"), call("Bash", command="seq 300; exit 3"), call("Read", file_path="/none")],
            [thinking(), call("Write", file_path=str(client.cwd / "new.txt"), content="A line.\n" * 99)],
            [thinking(), "said-first-reply"],
            *(typing("said-on-second-thoughts"), "said-reply0"),
            *(cabin.read(50), "said-reply1"),
            *(cabin.read(50), "said-reply2"),
            *cabin.reads(2),
            "said-last",
        ]
    )
    conversation.ask("said-first")
    conversation.ask([IMAGE, text("said-one\n\n  said-two"), text("<system-reminder>said-three"), IMAGE])
    conversation.ask("/greet said-argument")
    conversation.ask("[Image: said-bracket] and @notes.txt")
    return conversation.ask("said-latest")["session_id"]


@pytest.mark.parametrize(
    ("model", "command"),
    [("opus", "/distill"), ("claude-sonnet-4-5", "/distill"), ("opus", "/trim-images")],
)
def test_every_word_stays_in_its_order_and_every_stub_can_be_recalled(client, cabin, home, model, command):
    client.env |= {"ANTHROPIC_MODEL": model, "CLAUDE_CODE_ENABLE_TOKEN_USAGE_ATTACHMENT": "1"}
    context = json.dumps({"hookSpecificOutput": {"hookEventName": "PostToolUse", "additionalContext": "said-hook"}})
    hook = {"type": "command", "command": f"echo '{context}'"}
    client.settings(hooks={"PostToolUse": [{"matcher": "Write", "hooks": [hook]}]})
    install()
    (client.config / "commands" / "greet.md").write_text("said-command $ARGUMENTS", encoding="utf-8")
    (client.cwd / "notes.txt").write_text("A note.\n" * 99, encoding="utf-8")
    with client.conversation() as conversation:
        session_id = untidy_session(client, cabin, conversation)
        conversation.ask("said-end")
        before = client.api.last
        run_command(conversation, command)
        conversation.ask("Go on.")
    later = [client.api.last]
    for rules in "deep", "basic":
        client.run("Go on.", "--resume", home.json("distill", session_id, "--rules", rules)["session_id"])
        later.append(client.api.last)
    assert {"said-with", "said-like", "said-hook", "said-command", "said-last"} <= set(said(before))
    assert len(cabin.edits()) == 1
    assert not client.api.of("compaction")
    for request in later:
        assert said(request) == said(before)
        assert "said-one\n\n  said-two" in request.text
        assert paired(request)
        assert all(map(stash.get, re.findall(r"ctxtoll recall (\w+)", request.text)))
    assert command == "/distill" or b'"type":"image"' not in later[0].raw
