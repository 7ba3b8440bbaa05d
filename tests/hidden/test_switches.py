import json
import os
import socket
import threading

import pytest

from ctxtoll.core.errors import CtxtollError
from ctxtoll.files.server import is_listening
from ctxtoll.hooks import receiver
from ctxtoll.ingest.history import use_history
from ctxtoll.install import switches
from ctxtoll.install.installer import disable, enable, uninstall
from ctxtoll.reports.verify import verify
from tests.support.client_sessions import wait_until
from tests.support.home import ago, response
from tests.support.otlp import event, free_port, hear, hidden

SUMMARIES = "CLAUDE_CODE_DISABLE_AGENT_PROGRESS_SUMMARIES"


@pytest.fixture
def settings(home):
    path = home.claude / "settings.json"
    path.write_text('{\n  "model": "opus"\n}\n', encoding="utf-8")
    return path


def off(key):
    return use_history(lambda history: switches.switch_off(history.ledger, key))


def states():
    return {switch.key: switch.state for switch in use_history(verify).sources}


def test_off_says_what_is_lost_and_on_restores_the_settings(home, settings):
    before = settings.read_bytes()
    home.run("hidden", "off", "title", "--dry-run")
    assert (settings.read_bytes(), states()) == (before, {})
    said = home.run("hidden", "off", "Agent-Summaries", "away_summary").stdout
    assert "What you lose" in said
    assert "Restart" in said
    values = json.loads(settings.read_bytes())
    assert (values["env"][SUMMARIES], values["awaySummaryEnabled"]) == ("1", False)
    home.run("hidden", "on", "agent_summary", "away_summary")
    assert (settings.read_bytes(), states()) == (before, {})


@pytest.mark.parametrize("text", ["auto_mode", "compact", "summary", "nonsense", ""])
def test_what_has_no_switch_is_refused_with_a_reason(text):
    with pytest.raises(CtxtollError) as refusal:
        switches.source_named(text)
    assert refusal.value.hint


def test_an_old_client_is_told_which_version_it_needs(home, settings, monkeypatch):
    monkeypatch.setattr(switches, "client_version", lambda: (2, 1, 301))
    with pytest.raises(CtxtollError, match=r"2\.1\.318"):
        off("agent_summary")
    assert SUMMARIES not in settings.read_text(encoding="utf-8")
    monkeypatch.setattr(switches, "client_version", lambda: (2, 1, 358))
    home.session(version="2.1.301").add(response())
    assert "2.1.318" in off("agent_summary").notes[-1]


def test_verify_tells_no_data_from_none_seen_from_came_back(home):
    hear(event("agent_summary", at=ago(60)))
    off("agent_summary")
    assert "no data" in home.run("hidden", "verify").stdout
    hear(event("repl_main_thread", at=ago(-1)))
    assert "none seen" in home.run("hidden", "verify").stdout
    hear(event("agent_summary", at=ago(-2)), version="2.1.360")
    assert "came back: 1 request since it was switched off, from client 2.1.360" in " ".join(
        home.run("hidden", "verify", status=1).stdout.split()
    )
    assert hidden().came_back == ["agent_summary"]
    assert "FAIL  agent_summary, came back" in home.run("doctor", status=1).stdout


def test_a_setting_that_vanished_fails_unless_ctxtoll_was_uninstalled(settings):
    off("prompt_suggestion")
    settings.write_text("{}", encoding="utf-8")
    assert (states(), hidden().came_back) == ({"prompt_suggestion": "undone"}, ["prompt_suggestion"])
    off("prompt_suggestion")
    assert states() == {"prompt_suggestion": "no data"}
    uninstall()
    assert states() == {}


def test_a_switch_set_by_hand_is_verified_and_can_be_switched_on(home, settings):
    settings.write_text(json.dumps({"env": {SUMMARIES: "True", "A": "b"}}), encoding="utf-8-sig")
    hear(event("agent_summary", at=ago(-2)))
    assert states() == {"agent_summary": "came back"}
    home.run("hidden", "on", "agent_summary")
    assert json.loads(settings.read_bytes()) == {"env": {"A": "b"}}


@pytest.mark.parametrize("place", ["settings", "shell"])
@pytest.mark.parametrize("name", ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_LOGS_EXPORTER", "OTEL_EXPORTER_OTLP_HEADERS"])
def test_telemetry_displaces_no_exporter(settings, monkeypatch, place, name):
    if place == "shell":
        monkeypatch.setenv(name, "theirs")
    else:
        settings.write_text(json.dumps({"env": {name: "theirs"}}), encoding="utf-8")
    before = settings.read_bytes()
    with pytest.raises(CtxtollError, match=f"{name} is set in your {place}"):
        enable("telemetry", {"port": free_port()})
    assert settings.read_bytes() == before


def test_telemetry_is_not_pointed_at_a_strangers_port(settings):
    with socket.create_server(("127.0.0.1", 0)) as stranger, pytest.raises(CtxtollError, match="Another program"):
        enable("telemetry", {"port": stranger.getsockname()[1]})


def test_telemetry_can_be_enabled_again_from_inside_the_client_and_leaves_no_trace(settings, monkeypatch):
    before, options = settings.read_bytes(), {"port": free_port()}
    enable("telemetry", options)
    for name, value in json.loads(settings.read_bytes())["env"].items():
        monkeypatch.setenv(name, value)
    assert not enable("telemetry", options).diff
    disable("telemetry")
    assert settings.read_bytes() == before


def test_the_background_receiver_stays_while_a_client_runs_and_then_ends(home, monkeypatch):
    enable("telemetry", {"port": (port := free_port())})
    (registered := home.claude / "sessions" / "1.json").parent.mkdir()
    registered.write_text(json.dumps({"pid": os.getpid(), "sessionId": "s"}), encoding="utf-8")
    monkeypatch.setattr(receiver, "IDLE_SECONDS", 0)
    (thread := threading.Thread(target=receiver.run, args=[{}], daemon=True)).start()
    wait_until(lambda: is_listening(port))
    thread.join(1.5)
    assert thread.is_alive()
    registered.unlink()
    wait_until(lambda: not thread.is_alive() and not is_listening(port))
