import json
import subprocess

import pytest

from ctxtoll.install.launch import hook_argv
from ctxtoll.store import stash
from tests.filter.samples import sample

DEPLOY = "".join(f"uploading {word}{letter}.js\n" for word in ("app", "vendor", "page") for letter in "ghijklmnop" * 4)
DEPLOY += "uploading main.js failed\ndone\n"


def write_rules(home, content):
    home.own.mkdir(exist_ok=True)
    (home.own / "filter.toml").write_bytes(content.encode())


def hook(home, command, output):
    response = {"stdout": output, "stderr": "", "interrupted": False}
    payload = {"session_id": "s", "tool_input": {"command": command}, "tool_response": response}
    done = subprocess.run(hook_argv("filter"), input=json.dumps(payload).encode(), capture_output=True, check=True)
    return json.loads(done.stdout)["hookSpecificOutput"]["updatedToolOutput"]["stdout"] if done.stdout else None


def test_the_command_shows_what_the_hook_sends_and_stores_nothing(home):
    found = sample("pytest-pass")
    shown = home.run("filter", "--command", found.command, stdin=found.output)
    assert "Rule pytest" in shown.stderr
    assert not stash.pack_paths()
    sent = hook(home, found.command, found.output)
    entry = sent[-17:-1]
    assert shown.stdout == sent.replace(entry, "x" * 16) + "\n"
    assert stash.get(entry)[0] == found.output


def test_the_command_says_why_it_left_output_alone(home):
    shown = home.run("filter", "-c", "cat log", stdin=DEPLOY)
    assert shown.stdout == DEPLOY
    assert "shows a file" in shown.stderr


def test_a_users_rule_drops_lines_but_not_a_failure(home):
    assert "deploy" not in home.run("filter", "--rules").stdout
    write_rules(home, "\ufeff[deploy]\r\nprograms = ['Deploy.sh']\r\ndrop = ['uploading ']\r\n")
    assert hook(home, "./deploy.sh", DEPLOY).split("\n")[:-1] == ["[… 120 lines]", "uploading main.js failed", "done"]


def test_a_users_rule_replaces_a_bundled_one(home):
    write_rules(home, "[pytest]\nprograms = ['pytest']\nleave_alone = true")
    assert hook(home, "pytest", sample("pytest-pass").output) is None


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ("[a]\ndrop = ['(']", "rule [a]: the pattern '(' is not valid"),
        ("[a]\ndorp = []", "dorp"),
        ("[a]\ngroup = 'x'", "one group"),
        ("[a", "filter.toml"),
    ],
)
def test_bad_rules_are_explained_and_output_passes(home, rules, cause):
    write_rules(home, rules)
    assert cause in home.run("filter", stdin="x", status=1).stderr
    assert hook(home, "pytest", sample("pytest-pass").output) is None


def test_nothing_is_removed_when_the_stash_cannot_be_written(home):
    home.own.mkdir(exist_ok=True)
    (home.own / "stash").write_text("in the way", encoding="utf-8")
    assert hook(home, "pytest", sample("pytest-pass").output) is None
    assert not (home.own / "journal.jsonl").exists()
