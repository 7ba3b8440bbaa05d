"""Whatever goes wrong, the session goes on unchanged and no summary is bought."""

import sys

import pytest

from ctxtoll.distill.autopilot.selfcheck import find_fault
from ctxtoll.install import installer, placed
from ctxtoll.install.autopilot_health import FAILED, PASSED, PROVEN_VERSION, Health
from scripts.client import EXECUTABLE, PINNED
from tests.support.client_sessions import wait_until


def edit_shim(old, new):
    shim = placed.mod_folder("autopilot") / "hooks" / "mod.js"
    text = shim.read_text(encoding="utf-8")
    assert old in text
    shim.write_text(text.replace(old, new), encoding="utf-8")


def run_in_place_of_the_rewrite(code):
    edit_shim(
        "[...CTXTOLL_ARGV, hook]", f"hook === 'rewrite' ? {[sys.executable, '-c', code]} : [...CTXTOLL_ARGV, hook]"
    )
    edit_shim("TIMEOUT_MS = 5000", "TIMEOUT_MS = 1000")


@pytest.mark.parametrize(
    "code",
    [
        "1 / 0",
        "import time; time.sleep(9)",
        "print('{')",
        "print('{\"history\": []}')",
        "print('{\"history\": [999]}')",
    ],
)
def test_a_crash_a_hang_or_a_bad_answer_changes_nothing(client, autopilot, code):
    session_id = autopilot.cold_session()
    run_in_place_of_the_rewrite(code)
    assert client.run("Go on.", "--resume", session_id)["result"] == "Done."
    assert "secret-1-" in client.api.last.text
    assert len(Health().faults) == 1


def test_after_three_faults_it_stands_down_until_told_to_retry(client, autopilot, home):
    (home.own / "stash").write_text("Where the stash would be, so that nothing can be stored.")
    client.api.play(autopilot.reads(19))
    session_id = client.run("Read.")["session_id"]
    assert "secret-1-" in client.api.last.text
    assert len(Health().faults) == 3
    doctor = " ".join(home.run("doctor", env=client.env, status=1).stdout.split())
    assert "stood down after 3 faults" in doctor
    assert "FileExistsError" in doctor

    (home.own / "stash").unlink()
    client.api.play()
    client.age(4000)
    client.run("Go on.", "--resume", session_id)
    assert not autopilot.edits()
    home.run("autopilot", "retry")
    client.age(4000)
    client.run("Go on.", "--resume", session_id)
    assert len(autopilot.edits()) == 1


def test_a_cache_that_is_cold_at_every_request_brings_no_thrashing_error(client, autopilot):
    edit_shim("usage.promptCache?.expiresAt", "1")
    client.api.play([*autopilot.reads(15), "Finished."])
    assert client.run("Read.")["result"] == "Finished."
    assert len(autopilot.edits()) == 5


def test_a_new_client_version_waits_for_its_self_check(client, autopilot):
    session_id = autopilot.cold_session()
    edit_shim("(await $.session.version()).version", "'9.9.9'")
    client.run("Go on.", "--resume", session_id)
    assert not autopilot.edits()
    wait_until(lambda: Health().verdict("9.9.9") in (PASSED, FAILED), seconds=90)
    assert Health().versions["9.9.9"]["reason"] == ""
    client.age(4000)
    client.run("Go on.", "--resume", session_id)
    assert len(autopilot.edits()) == 1


def test_the_self_check_catches_a_client_that_ignores_the_answer(client, home, monkeypatch):
    def enable_an_unheard_shim(*arguments):
        installer.enable(*arguments)
        edit_shim("return { messages: history }", "return {}")
        edit_shim("!metOurThreshold(e) ? next(e)", "true ? next(e)")

    monkeypatch.setattr("ctxtoll.distill.autopilot.selfcheck.enable", enable_an_unheard_shim)
    assert find_fault(str(EXECUTABLE), PINNED) in ("the client bought a summary.", "the history was not replaced.")
    assert "could not be run" in find_fault(str(home.path / "missing"), PINNED)
    assert not list(home.claude.iterdir())


def test_it_stays_off_where_the_self_check_failed(client, autopilot, home):
    session_id = autopilot.cold_session()
    Health().set_verdict(PINNED, FAILED, reason="the client bought a summary.")
    client.run("Go on.", "--resume", session_id)
    assert not autopilot.edits()
    assert "self-check failed" in " ".join(home.run("doctor", env=client.env, status=1).stdout.split())


def test_the_version_that_needs_no_self_check_is_the_one_that_is_tested():
    assert PROVEN_VERSION == PINNED


def test_a_clock_that_was_wrong_does_not_keep_it_off(monkeypatch):
    with monkeypatch.context() as next_century:
        next_century.setattr("ctxtoll.install.autopilot_health.now_ms", lambda: 5 * 10**12)
        Health().set_verdict("9.9.9", "running")
        for _ in range(3):
            Health().add_fault("A fault.")
    assert (Health().stood_down(), Health().verdict("9.9.9")) == (False, None)
