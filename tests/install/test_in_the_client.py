import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ctxtoll
from ctxtoll.install.feature import all_features
from scripts.client import EXECUTABLE
from tests.support.fake_api import call


def test_installing_adds_nothing_to_a_request_and_uninstalling_leaves_nothing(client):
    client.run("Go.")
    plain = client.api.last
    client.ctxtoll("install")
    client.run("Go.")
    assert [client.api.last.body[part] for part in ("tools", "system")] == [plain.body["tools"], plain.body["system"]]
    assert client.api.last.text == plain.text
    client.run("/burn")
    assert len(client.api.requests) == 2
    client.ctxtoll("uninstall")
    assert not [name for name in ("settings.json", "commands", "skills") if (client.config / name).exists()]


def test_doctor_passes_with_every_feature_on(client, home):
    for name in all_features().keys() - {"team"}:  # That one needs a database.
        home.run("enable", name, *(["--port", "45873"] * (name == "telemetry")))
    report = home.json("doctor", env={"CTXTOLL_CLAUDE": str(EXECUTABLE)}, status=None)
    assert [check for check in report["checks"] if check["state"] == "problem"] == []
    assert "The guard mod is accepted by Claude Code." in [check["text"] for check in report["checks"]]


def test_both_status_lines_are_drawn_in_a_project_with_its_own_json(client):
    (client.cwd / "json.py").write_text("raise SystemExit(2)")
    client.env["CTXTOLL_HOME"] += " with spaces"
    client.settings(statusLine={"type": "command", "command": "echo their-line"})
    subprocess.run([sys.executable, "-Im", "ctxtoll", "install", "--both-statuslines"], env=client.env, check=True)
    with client.terminal() as terminal:
        terminal.send("hello")
        assert "their-line" in terminal.wait_for("/turn")


@pytest.mark.skipif(sys.platform == "win32", reason="Needs links.")
@pytest.mark.parametrize("deleted", ["ctxtoll", "venv"])
def test_the_client_works_after_ctxtoll_is_deleted_without_uninstall(client, home, deleted):
    place = home.path / "my tools"
    shutil.copytree(Path(ctxtoll.__file__).parent, place / "ctxtoll")
    (place / "venv").symlink_to(sys.prefix)
    for arguments in ["install"], ["enable", "filter"], ["enable", "autopilot"]:
        subprocess.run([place / "venv/bin/python", "-m", "ctxtoll", *arguments], cwd=place, check=True)
    assert json.dumps(str(place)) in (client.config / "settings.json").read_text()
    (place / deleted).rename(home.path / "bin")
    shutil.rmtree(home.own)
    script = [call("Bash", command="seq 20000 | tail -n 4000"), call("Bash", command="seq 300; false")]
    client.api.play(main=[*script, call("Agent", description="d", prompt="p"), "Bye."])
    assert not client.run("Go.")["is_error"]
    assert "\n19000\n" in client.api.last.results[0]
    assert "\n150\n" in client.api.last.results[1]
    assert client.api.of("subagent")
    assert "ctxtoll" not in "".join(client.api.last.results).replace(str(home.path), "")
