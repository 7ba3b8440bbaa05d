"""The ledger under kills, crowds, damage and other versions."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxtoll.core.units import now_ms
from ctxtoll.demo.machine import write_history
from tests.support.home import prompt, response


@pytest.fixture
def clean_totals(home):
    """Of a history large enough to be read by several workers."""
    write_history(str(home.claude), 40_000_000, now_ms(), 20, 100_000, seed=5)
    totals = home.json("usage")["totals"]
    shutil.rmtree(home.own)
    assert totals["requests"] > 1000
    return totals


def test_processes_at_once_agree_with_one_clean_run(home, clean_totals):
    processes = [home.start("usage", "--json") for _ in range(5)]
    assert [json.loads(process.communicate()[0])["totals"] for process in processes] == [clean_totals] * 5


def test_kill_at_any_moment_changes_nothing(home, clean_totals):
    began = time.monotonic()
    home.run("usage", "--json")
    seconds = time.monotonic() - began
    for tenth in range(3, 10):
        shutil.rmtree(home.own)
        with home.start("usage", "--json") as process:
            time.sleep(seconds * tenth / 10)
            process.kill()
        assert home.json("usage")["totals"] == clean_totals


@pytest.mark.parametrize("intact_bytes", [0, 4096])
def test_damaged_ledger_is_set_aside(home, intact_bytes):
    home.session().add(response())
    home.totals()
    ledger = home.own / "ledger.sqlite3"
    damaged = ledger.read_bytes()[:intact_bytes].ljust(ledger.stat().st_size, b"!")
    ledger.write_bytes(damaged)
    result = home.run("usage", "--json")
    assert json.loads(result.stdout)["totals"]["requests"] == 1
    (aside,) = (path for path in home.own.glob("*.damaged-*") if not path.name.endswith(("-wal", "-shm")))
    assert aside.read_bytes() == damaged
    assert str(aside) in result.stderr


def test_newer_ledger_is_refused_untouched(home):
    home.totals()
    ledger = home.own / "ledger.sqlite3"
    with closing(sqlite3.connect(ledger)) as database:
        database.execute("PRAGMA user_version = 999")
    before = ledger.read_bytes()
    assert "Upgrade ctxtoll" in home.run("usage", status=1).stderr
    assert ledger.read_bytes() == before


def test_ledger_is_private_and_holds_no_conversation(home):
    home.session().add(prompt("my secret words"), response(content=[{"type": "text", "text": "my secret words"}]))
    home.run()
    stored = [path for path in home.own.rglob("*") if path.is_file()]
    assert stored
    for path in stored:
        assert b"secret" not in path.read_bytes()
        assert sys.platform == "win32" or path.stat().st_mode & 0o077 == 0


def test_unusable_home_is_a_clear_error(home):
    (home.path / "file").touch()
    assert str(home.path / "file") in home.run("usage", env={"CTXTOLL_HOME": str(home.path / "file")}, status=1).stderr


@pytest.mark.parametrize("room_bytes", [0, 40_000, 300_000])
def test_full_disk_is_a_clear_error_and_loses_nothing(home, room_bytes):
    resource = pytest.importorskip("resource")
    home.session().add(*(response() for _ in range(5000)))
    result = home.run(
        "usage", status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room_bytes, room_bytes))
    )
    assert "free space" in result.stderr
    assert home.totals().requests == 5000
    assert not list(home.own.glob("*.damaged-*"))


def test_wrong_clock_moves_no_total(home):
    session = home.session().add(response(at="2099-01-01T00:00:00Z"), response(at="2001-01-01T00:00:00Z"))
    os.utime(session.path, (4e9, 4e9))
    assert home.totals().requests == 2
    os.utime(session.add(response()).path, (1e9, 1e9))
    assert home.totals().requests == 3
    assert home.json("watch")["burn"] == {"10m": 0, "5h": 0}


@given(st.data())
def test_mangled_line_never_costs_its_neighbours(home, data):
    session = home.session()
    line = bytearray(session.line(response(0, 0, usage={"cache_creation": {}, "iterations": [{"type": "message"}]})))
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(line) - 2))
        line[at : at + data.draw(st.integers(0, 9))] = data.draw(
            st.sampled_from([b"", b"null", b"[", b'"', b"\xff", b"\n"])
        )
    before = home.totals().output_tokens
    session.add(response(), bytes(line) + b"\n", response())
    assert home.totals().output_tokens == before + 200


def test_workers_started_as_on_windows_and_macos_agree(home, clean_totals):
    afresh = (
        "from ctxtoll.ingest import workers as w; w._CAN_FORK = False; w._cores = lambda: 2; w.BYTES_PER_WORKER = 1"
    )
    command = [sys.executable, "-c", f"{afresh}; from ctxtoll.cli import main; main()", "usage", "--json"]
    assert json.loads(subprocess.check_output(command, env=home.env))["totals"] == clean_totals
