import sys
from pathlib import Path

import pytest

from ctxtoll.install import versions
from ctxtoll.install.client import dotted
from ctxtoll.install.installer import enable, install
from ctxtoll.reports.doctor import doctor
from scripts.client import PINNED

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="The stand-in client is a shell script.")


@pytest.fixture
def have_client(home):
    def have(version):
        program = Path(home.env["CTXTOLL_CLAUDE"])
        program.write_text(f"#!/bin/sh\necho '{version} (Claude Code)'")
        program.chmod(0o755)

    return have


def problems(home):
    return [check.text for check in doctor(str(home.path)).checks if check.state == "problem"]


def test_a_client_too_old_for_hooks_gets_none_until_it_is_upgraded(home, have_client):
    have_client("2.1.138")
    outcome = install()
    assert "2.1.138 is too old for guard, which needs 2.1.139" in "".join(outcome.notes)
    assert '"hooks"' not in outcome.diff
    assert '"statusLine"' in outcome.diff
    assert not (home.claude / "commands").exists()
    assert "too old for filter" in home.run("enable", "filter", status=1).stderr
    assert sum("too old" in text for text in problems(home)) == len(problems(home)) == 3
    have_client(PINNED)
    assert problems(home) == ["ctxtoll's settings are missing or out of date."]
    assert "guard" in install().features


def test_a_downgrade_is_noticed_and_install_takes_the_hooks_out(home, have_client):
    install()
    have_client("2.0.77")
    assert "ctxtoll's settings are missing or out of date." in problems(home)
    install()
    assert '"hooks"' not in (home.claude / "settings.json").read_text()


def test_a_client_without_mods_is_told_what_it_lacks(home, have_client):
    have_client("2.1.285")
    assert "A workflow's agents are held only" in "".join(install().notes)
    assert problems(home) == []
    assert "Autopilot does nothing" in "".join(enable("autopilot").notes)
    assert len(problems(home)) == 1
    have_client("2.1.209")
    assert any("cannot be ended" in text for text in problems(home))


def test_the_manual_states_the_range():
    manual = (Path(__file__).parents[2] / "docs" / "install.md").read_text(encoding="utf-8")
    assert dotted(versions.TESTED) == PINNED
    named = versions.HOOKS, versions.ENDS_AGENTS, versions.MODS, *versions.LATER_MODS.values(), versions.TESTED
    assert all(dotted(version) in manual for version in named)
