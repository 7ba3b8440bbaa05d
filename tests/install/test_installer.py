import errno
import itertools
import json
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxtoll.core.errors import CtxtollError
from ctxtoll.install.editing import Change, change_settings
from ctxtoll.install.entries import is_ours
from ctxtoll.install.installer import disable, enable, install, uninstall
from ctxtoll.install.launch import hook_argv
from ctxtoll.install.record import read_record

THEIR_HOOK = {"matcher": "Bash", "hooks": [{"type": "command", "command": "lint"}]}
THEIR_LINE = {"type": "command", "command": "echo theirs", "padding": 2}
THEIRS = {"theme": "dunkél", "hooks": {"PreToolUse": [THEIR_HOOK]}, "permissions": {"allow": ["Read"]}, "env": {}}
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="Needs links and file modes.")


@pytest.fixture
def settings(home):
    return home.claude / "settings.json"


def load(path):
    return json.loads(path.read_bytes())


def tree(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_dry_run_shows_the_change_and_writes_nothing(home, settings):
    settings.write_text(json.dumps(THEIRS))
    before = tree(home.path)
    shown = home.run("install", "--dry-run").stdout
    assert '+  "statusLine"' in shown
    assert "burn.md" in shown
    home.run("enable", "--dry-run", "FILTER")
    assert tree(home.path) == before


def test_install_merges_backs_up_and_twice_equals_once(home, settings):
    settings.write_text(original := json.dumps(THEIRS))
    outcome = install()
    merged, once = load(settings), tree(home.path)
    assert list(merged)[:4] == list(THEIRS)
    assert merged["hooks"]["PreToolUse"][0] == THEIR_HOOK
    assert is_ours(merged["statusLine"])
    assert once[home.path / outcome.backup] == original.encode()
    assert {"statusline", "pointer", "guard", "commands"} <= set(outcome.features)
    assert not {"filter", "autopilot", "telemetry"} & set(outcome.features)
    assert "Nothing to change." in home.run("install").stdout
    assert tree(home.path) == once


@pytest.mark.parametrize(
    "text",
    [
        None,
        "",
        "{}",
        '{"hooks":{"Stop":[]},"a":[1.50,"\\ud83d","\\u00e9"]}',
        "\ufeff" + json.dumps(THEIRS, indent="\t").replace("\n", "\r\n") + "\r\n\r\n",
    ],
)
def test_uninstall_gives_back_the_same_bytes_and_keeps_the_ledger(home, settings, text):
    if text is not None:
        settings.write_bytes(text.encode())
    before = tree(home.claude)
    home.totals()
    install()
    enable("filter")
    change_settings("floor:workflows", [Change(("disableWorkflows",), True)])
    assert settings.read_bytes().startswith(b"\xef\xbb\xbf{\r\n\t" if text and "\t" in text else b'{\n  "')
    uninstall()
    assert tree(home.claude) == before
    assert (home.own / "ledger.sqlite3").exists()


@given(
    st.dictionaries(
        st.text(max_size=4),
        st.recursive(
            st.text() | st.integers() | st.booleans(), lambda inner: st.lists(inner, max_size=3), max_leaves=4
        ),
        max_size=3,
    )
)
def test_a_change_and_its_undoing_keep_whatever_else_was_added(settings, added):
    settings.write_text("{}")
    change_settings("test:one", [Change(("permissions", "deny"), "X", add=True)])
    settings.write_text(json.dumps(load(settings) | added))
    change_settings("test:one", [])
    assert list(load(settings).items()) == list(added.items())


def test_uninstall_after_the_users_edits_removes_only_ours(settings):
    settings.write_text(json.dumps(THEIRS | {"statusLine": THEIR_LINE}))
    install(other_line="replace")
    enable("filter")
    edited = load(settings) | {"model": "sonnet"}
    edited["hooks"]["Stop"][0]["hooks"].append(beside := {"type": "command", "command": "say done"})
    edited["permissions"]["allow"].append("Edit")
    settings.write_text(json.dumps(edited))
    uninstall()
    assert load(settings) == THEIRS | {
        "hooks": {"PreToolUse": [THEIR_HOOK], "Stop": [{"hooks": [beside]}]},
        "permissions": {"allow": ["Read", "Edit"]},
        "statusLine": THEIR_LINE,
        "model": "sonnet",
    }


def test_another_status_line_is_kept_and_both_flags_are_offered(home, settings):
    settings.write_text(json.dumps({"statusLine": THEIR_LINE}))
    shown = home.run("install").stdout
    assert "--replace-statusline" in shown
    assert "--both-statuslines" in shown
    assert load(settings)["statusLine"] == THEIR_LINE
    home.run("install", "--replace-statusline")
    install()
    assert is_ours(load(settings)["statusLine"])
    disable("statusline")
    assert load(settings)["statusLine"] == THEIR_LINE


def test_a_status_line_chosen_after_ours_stays(settings):
    settings.write_text(json.dumps({"statusLine": THEIR_LINE}))
    install(other_line="replace")
    newer = THEIR_LINE | {"command": "echo newer"}
    settings.write_text(json.dumps(load(settings) | {"statusLine": newer}))
    uninstall()
    assert load(settings) == {"statusLine": newer}


def test_a_changed_value_is_restored_unless_the_user_changed_it_again(settings):
    settings.write_text('{"env": {"A": "old", "B": "old"}}')
    change_settings("test:one", [Change(("env", "A"), "ours"), Change(("env", "B"), "ours")])
    settings.write_text('{"env": {"A": "ours", "B": "mine"}}')
    change_settings("test:one", [])
    assert load(settings) == {"env": {"A": "old", "B": "mine"}}


@posix_only
def test_link_and_mode_stay(home, settings):
    target = home.path / "dotfiles.json"
    target.write_text("{}")
    target.chmod(0o640)
    settings.symlink_to(target)
    install()
    assert settings.is_symlink()
    assert "hooks" in load(target)
    assert target.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (b'{\n"a": 1,\n}', 2),
        (b'{\n"a": ",}",\n// note\n}', 3),
        (b'{"a": "NaN",\n"b": NaN}', 2),
        (b'{\n\n"hooks": []}', 3),
        (b'{"hooks": {\n"Stop": ["x"]}}', 2),
        (b'{\n"statusLine": "echo"}', 2),
        (b'{"permissions": {\n"allow": "Read"}}', 2),
        (b"\n[]", 2),
        (b'{\n"a": "\xe9"}', 2),
        (b"[" * 100_000, 1),
    ],
    ids=range(10),
)
def test_invalid_settings_are_refused_untouched_with_the_line(home, settings, content, line):
    settings.write_bytes(content)
    for act in install, uninstall:
        with pytest.raises(CtxtollError, match=f"settings.json, line {line}:"):
            act()
    assert tree(home.claude) == {settings: content}


def test_a_disabled_feature_stays_off_until_enabled(home, settings):
    install()
    disable("guard")
    assert "guard" not in install().features
    assert '"guard"' not in settings.read_text()
    assert not (home.claude / "skills" / "ctxtoll-guard").exists()
    assert "guard" in enable("guard").features
    assert "Choose from" in home.run("disable", "gaurd", status=1).stderr


def test_options_reach_the_feature_and_a_new_choice_replaces_the_old(home, settings):
    home.run("enable", "telemetry", "--port", "45871")
    home.run("enable", "telemetry", "--port", "45872")
    install()
    assert "45872" in settings.read_text()
    assert "45871" not in settings.read_text()


def test_the_users_own_command_is_left_alone(home):
    theirs = home.claude / "commands" / "burn.md"
    theirs.parent.mkdir()
    theirs.write_text("Burn a disc.")
    assert any("/burn of your own" in note for note in install().notes)
    uninstall()
    assert tree(home.claude) == {theirs.parent: False, theirs: b"Burn a disc."}


def test_entries_of_an_older_place_are_replaced_and_need_no_record_to_be_removed(home, settings):
    install()
    fresh = settings.read_text()
    settings.write_text(fresh.replace(hook_argv("")[0], "/gone/python"))
    install()
    assert "/gone/python" not in settings.read_text() == fresh
    shutil.rmtree(home.own)
    uninstall()
    assert tree(home.claude) == {settings: b"{}\n"}


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b'{"format": 1, "folders": {"\xff')])
def test_a_lost_or_damaged_record_loses_nothing(home, settings, harm):
    settings.write_text(original := json.dumps(THEIRS | {"statusLine": THEIR_LINE}))
    install(other_line="both")
    change_settings("floor:workflows", [Change(("disableWorkflows",), True)])
    harm(home.own / "installed.json")
    assert not install().diff
    harm(home.own / "backups" / "installed.json")
    uninstall()
    assert settings.read_text() == original


def test_uninstall_clears_what_a_killed_install_left(home):
    for name in "settings.json", "commands/burn.md", "skills/ctxtoll-guard/.claude-plugin/plugin.json":
        (draft := home.claude / f"{name}.0123abcd.tmp").parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
    assert enable("pointer", dry_run=True).features == ["pointer"]
    uninstall()
    assert tree(home.claude) == {}


@posix_only
def test_the_users_empty_and_linked_folders_stay(home):
    (home.claude / "skills").mkdir()
    (home.path / "dotfiles").mkdir()
    (home.claude / "commands").symlink_to(home.path / "dotfiles")
    before = tree(home.claude)
    enable("commands")
    uninstall()
    assert tree(home.claude) == before


def test_a_real_run_gives_a_line_for_each_change_and_says_if_recall_is_out_of_reach(home, settings):
    settings.write_text(json.dumps(THEIRS | {"statusLine": THEIR_LINE}))
    lines = home.run("install", "--replace-statusline", env={"PATH": ""}).stdout.splitlines()
    assert len(lines) < 50
    assert [line for line in lines if line.startswith("-")] == ["- statusLine: echo theirs"]
    added = {"+ statusLine: ctxtoll's", "+ hooks.PreToolUse: ctxtoll's guard"}
    assert added | {'+ permissions.allow: "Bash(ctxtoll recall *)"'} <= set(lines)
    assert "not on PATH" in "".join(lines)
    settings.write_text(settings.read_text().replace("import main", "import gone"))
    assert "~ statusLine: ctxtoll's" in install().summary


def test_a_newer_record_is_refused(home):
    install()
    (home.own / "installed.json").write_text('{"format": 2, "folders": 7}')
    with pytest.raises(CtxtollError, match="newer"):
        uninstall()


def test_installers_running_at_once_lose_nothing(home):
    running = [home.start("enable", name) for name in ("filter", "guard", "pointer")]
    assert [process.communicate()[1] for process in running] == [b""] * 3
    assert set(read_record().features) == {"filter", "guard", "pointer"}
    assert {folder.name for folder in (home.claude / "skills").iterdir()} == {"ctxtoll-filter", "ctxtoll-guard"}


@pytest.mark.parametrize("act", [lambda: install(other_line="replace"), uninstall], ids=["install", "uninstall"])
def test_a_failure_at_any_write_leaves_valid_settings_and_a_way_back(home, settings, monkeypatch, act):
    settings.write_text(json.dumps(theirs := THEIRS | {"statusLine": THEIR_LINE}))
    replace = os.replace
    for allowed in itertools.count():
        writes = itertools.count()

        def until_the_disk_is_full(*paths, writes=writes, allowed=allowed):
            if next(writes) >= allowed:
                raise OSError(errno.ENOSPC, "No space left on device")
            replace(*paths)

        if act is uninstall:
            install(other_line="replace")
        with monkeypatch.context() as patch, suppress(CtxtollError):
            patch.setattr(os, "replace", until_the_disk_is_full)
            act()
            break
        assert load(settings)["theme"] == THEIRS["theme"]
        uninstall()
        assert load(settings) == theirs
        assert [path for path in home.claude.rglob("*") if path.is_file()] == [settings]
    assert allowed > 3
