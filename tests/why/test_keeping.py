"""What is kept outlives the transcripts, and is never stale."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ctxtoll
from ctxtoll.ingest.history import use_history
from ctxtoll.ingest.traces import keep_traces
from ctxtoll.reports.replay.sessions import measuring
from tests.why.talk import Talk, explain, replayed

PASSING_LOG = "".join(f"tests/test_a.py::test_{number} PASSED\n" for number in range(600)) + "=== 600 passed in 1s ==="


def keep():
    use_history(lambda history: keep_traces(history, measuring()))


def test_the_background_update_keeps_all_that_why_and_replay_need(home):
    session = Talk(home.session()).type().call("Bash", PASSING_LOG, command="pytest -v").loop(60).transcript
    Talk(session.agent("a1")).type().loop(3)
    with_transcripts = explain(), replayed()
    shutil.rmtree(home.own)
    subprocess.run([sys.executable, "-c", "from ctxtoll.hooks.update import run; run({})"], env=home.env, check=True)
    shutil.rmtree(home.claude / "projects")
    assert (explain(), replayed()) == with_transcripts


def test_a_running_session_is_kept_as_it_grows_and_once_it_rests(home, traced_paths):
    talk = Talk(home.session()).type().loop(60)
    reads = []
    for change in lambda: None, lambda: None, talk.say, lambda: talk.loop(3), talk.say:
        change()
        keep()
        reads.append(len(traced_paths))
    assert reads == [1, 1, 1, 2, 2]
    os.utime(talk.transcript.path, (1e9, 1e9))
    keep()
    explain(), replayed()
    assert len(traced_paths) == 3


def test_a_session_that_only_why_saw_is_replayed_from_its_sizes(home):
    talk = Talk(home.session()).type().call("Read", 9000, file_path="/a").loop(30, 9000).wait(400).type()
    session = talk.call("Edit", "ok", file_path="/a").transcript
    report, measured = replayed()
    assert not report.estimated
    shutil.rmtree(home.own)
    explain()
    session.path.unlink()
    report, estimated = replayed()
    assert (report.estimated, report.left_out) == ([session.id], [])
    assert estimated["cold-cache"].recalls == measured["cold-cache"].recalls == 1
    assert all(estimated[name].saving == pytest.approx(measured[name].saving, abs=0.01) for name in measured)
    assert "Estimated from sizes alone" in home.run("replay").stderr


def test_changed_filter_rules_show_in_a_repeat(home):
    Talk(home.session()).type().call("Bash", PASSING_LOG, command="pytest -v").loop(3)
    assert replayed()[1]["filter"].saving > 0
    (home.own / "filter.toml").write_text('[mine]\nprograms = ["pytest"]\nleave_alone = true\n', encoding="utf-8")
    assert replayed()[1]["filter"].saving == 0


def test_a_price_that_only_a_policy_pays_shows_in_a_repeat(home):
    Talk(home.session()).type().loop(3)
    before = replayed()[1]
    home.configure('[prices."claude-opus-5-6"]\nwrite_1h = 80\n')
    after = replayed()[1]
    assert after["default"] == before["default"]
    assert after["cache-1h"].cost_usd > 5 * before["cache-1h"].cost_usd


def test_changed_code_of_the_same_version_shows_in_a_repeat(home, tmp_path):
    Talk(home.session()).type().say()
    package = shutil.copytree(Path(ctxtoll.__file__).parent, tmp_path / "ctxtoll")

    def why():
        command = [sys.executable, "-m", "ctxtoll", "why", "--json"]
        return subprocess.check_output(command, env=home.env | {"PYTHONPATH": str(tmp_path)}, cwd=tmp_path)

    assert b"typed prompts" in why()
    source = package / "core" / "trace.py"
    source.write_bytes(source.read_bytes().replace(b"typed prompts", b"what was typed"))
    assert b"what was typed" in why()


def test_a_transcript_that_could_not_be_read_is_tried_again(home, monkeypatch):
    Talk(home.session()).type().say()
    with monkeypatch.context() as patch:
        patch.setattr("ctxtoll.sources.tracer.trace_file", lambda path, _: os.stat(f"{path}.locked"))
        assert list(explain()) == ["transcript gone"]
    assert "transcript gone" not in explain()
