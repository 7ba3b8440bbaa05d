import json
import shutil

import pytest

from ctxtoll.install.faults import record_fault
from ctxtoll.install.installer import enable, install
from ctxtoll.reports.doctor import doctor
from tests.support.client import merge_json
from tests.support.home import ago, prompt, response


def said(home, state):
    checks = [check for check in doctor(str(home.path / "project")).checks if check.state == state]
    assert state == "ok" or all(check.fix for check in checks)
    return "\n".join(check.text for check in checks)


def test_a_sound_install_passes_and_its_rehearsal_leaves_no_state(home):
    assert "not installed" in home.run("doctor", status=1).stdout
    install()
    report = home.json("doctor")
    assert {"The status line runs.", "The guard hook runs."} <= {check["text"] for check in report["checks"]}
    assert not list(home.own.rglob("*rehearsal*"))
    assert not (home.own / "state" / "pointer.json").exists()


@pytest.mark.parametrize(
    ("old", "new", "symptom"),
    [
        ('"command": "', '"command": "/gone', "cannot start"),
        ("import main", "import gone", "no longer"),
    ],
)
def test_a_broken_command_is_found_by_running_it_and_install_repairs_it(home, old, new, symptom):
    enable("guard")
    settings = home.claude / "settings.json"
    settings.write_text(settings.read_text().replace(old, new))
    assert symptom in said(home, "problem")
    install()
    assert not said(home, "problem")


def test_settings_written_back_by_an_old_session_are_noticed(home):
    install()
    (home.claude / "settings.json").write_text("{}")
    assert "missing or out of date" in said(home, "problem")


def test_bad_files_are_named_and_the_other_checks_go_on(home):
    (home.claude / "settings.json").write_text("{\n,}")
    home.configure("billing_day = 40")
    assert "settings.json, line 2" in said(home, "problem")
    assert "billing_day" in said(home, "problem")


def test_faults_show_until_cleared(home):
    enable("pointer")
    record_fault("guard", KeyError("tool_name"))
    assert "guard hook failed 0m ago" in said(home, "problem")
    home.run("doctor", "--clear-faults")


def test_what_switches_a_piece_off_is_named(home):
    enable("guard")
    enable("statusline")
    merge_json(home.claude / "settings.json", {"enabledPlugins": {"ctxtoll-guard@skills-dir": False}})
    local = home.path / "project" / ".claude" / "settings.json"
    local.parent.mkdir(parents=True)
    local.write_text(json.dumps({"statusLine": {"type": "command", "command": "true"}}))
    notes = said(home, "note")
    assert "The guard mod is off" in notes
    assert f"status line in {local}" in notes
    merge_json(local, {"disableAllHooks": True})
    assert f"disableAllHooks is set in {local}" in said(home, "problem")


def test_mods_switched_off_remotely_fail_only_a_feature_with_no_fallback(home):
    install()
    merge_json(home.claude / ".claude.json", {"cachedGrowthBookFeatures": {"tengu_plugin_hooks_modules": False}})
    enable("autopilot")
    assert [line.split(":")[0] for line in said(home, "problem").splitlines()] == ["The autopilot mod is off"]


def moved_usage(record):
    record["usage"] = record["message"].pop("usage")


def renamed_count(record):
    record["message"]["usage"]["prompt_tokens"] = record["message"]["usage"].pop("input_tokens")


def renamed_type(record):
    record["type"] = "reply"


def moved_message(record):
    record["response"] = record.pop("message")


@pytest.mark.parametrize("change", [moved_usage, renamed_count, renamed_type, moved_message])
def test_a_changed_transcript_format_is_noticed(home, change):
    enable("pointer")
    home.session().add(prompt(), response())
    assert not said(home, "problem")
    change(changed := response())
    home.session().add(prompt(), changed)
    assert "format may have changed" in said(home, "problem")


def test_the_field_sessions_are_in_known_formats(home, field, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", f"{home.claude},{field}")
    assert "in formats that ctxtoll knows" in said(home, "ok")


def test_a_lost_record_is_named_and_install_mends_it(home):
    enable("filter")
    shutil.rmtree(home.own)
    assert "record of that is lost" in said(home, "problem")
    assert "filter" in install().features
    assert not said(home, "problem")


def test_an_old_client_in_an_editor_is_seen_in_its_sessions(home):
    home.session(version="2.1.100").add(prompt(at=ago(60)), response(at=ago(59)))
    assert "2.1.100, too old" in said(home, "note")
