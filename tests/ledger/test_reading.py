"""Files that grow, shrink, move, vanish or break."""

import codecs
import json
import os
import shutil
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxtoll.ingest.history import use_history
from ctxtoll.sources import lines, transcript
from tests.support.home import prompt, response


def test_history_outlives_its_transcript(home):
    session = home.session().add(response(), response())
    home.totals()
    session.path.unlink()
    assert home.totals().requests == 2


def test_moved_folder_is_not_counted_again(home):
    session = home.session().add(response())
    home.totals()
    session.path.parent.rename(session.path.parent.with_name("elsewhere"))
    assert home.totals().requests == 1


@pytest.mark.parametrize("new_lines", [1, 3, 6])
def test_rewritten_file_is_read_again_even_with_its_old_time(home, new_lines):
    session = home.session().add(*(response() for _ in range(3)))
    home.totals()
    status = session.path.stat()
    session.path.write_bytes(b"".join(session.line(response()) for _ in range(new_lines)))
    os.utime(session.path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert home.totals().requests == 3 + new_lines


def test_half_written_line_waits_and_is_not_reported(home):
    session = home.session().add(response())
    line = session.line(response(output=40))
    session.add(line[:80])
    report = home.json("usage")
    assert (report["totals"]["requests"], report["skipped_lines"]) == (1, 0)
    assert home.totals().output_tokens == 100
    session.add(line[80:])
    assert home.totals().output_tokens == 140


@pytest.mark.parametrize(
    "broken", [b'{"type":"assistant","mess', b"\x00\xff\xfe", b"[" * 100_000, b'{"a":"' + b"x" * 90_000], ids=len
)
def test_broken_line_costs_only_itself_and_is_reported(home, broken):
    session = home.session().add(response(), broken + b"\n", response())
    result = home.run("usage", "--json")
    assert f"Skipped 1 broken line in {session.path}" in result.stderr
    assert home.totals().requests == 2


def test_line_past_the_limit_is_skipped(home, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 9000)
    home.session().add(response(), response(content="x" * 5000), response(content="x" * 20_000), response())
    assert home.totals().requests == 3
    assert home.json("usage")["skipped_lines"] == 1


def test_file_saved_by_an_editor(home):
    session = home.session()
    session.add(codecs.BOM_UTF8, *(session.line(response()).replace(b"\n", b"\r\n\r\n") for _ in range(2)))
    session.add(session.line(response(content="half an emoji: \ud83d")).rstrip())
    report = home.json("usage")
    assert (report["totals"]["requests"], report["skipped_lines"]) == (3, 0)


@given(st.lists(st.integers(1, 3000), max_size=8), st.integers(50, 4000))
def test_any_cuts_of_a_growing_file_give_the_whole(home, monkeypatch, pieces, block_bytes):
    monkeypatch.setattr(lines, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(transcript, "STRETCH_BYTES", 2 * block_bytes)
    for folder in home.claude, home.own:
        shutil.rmtree(folder, ignore_errors=True)
    session = home.session()
    rest = b"".join(session.line(record) for size in range(9) for record in (prompt("é" * 70 * size), response()))
    for size in [*pieces, len(rest)]:
        session.add(rest[:size])
        rest = rest[size:]
        totals = home.totals()
    assert (totals.requests, totals.output_tokens) == (9, 900)


def test_several_client_folders_add_up(home):
    home.session().add(response(id="both"))
    shutil.copytree(home.claude, home.path / "second")
    home.session().add(response())
    report = home.json("usage", env={"CLAUDE_CONFIG_DIR": f"{home.path / 'second'}, {home.claude}"})
    assert report["totals"]["requests"] == 2


def test_no_client_folder_points_to_the_demo(home):
    home.claude.rmdir()
    for arguments in [], ["usage"], ["watch", "--once"]:
        assert "ctxtoll --demo" in home.run(*arguments).stderr


@pytest.mark.parametrize("renamed", [b'"usage"', b'"input_tokens"', b'"output_tokens"', b'"cache_read_input_tokens"'])
def test_changed_format_is_noticed(home, renamed):
    session = home.session().add(response(), response(model="<synthetic>"))
    assert use_history(lambda history: history.update.strange_replies) == 0
    session.add(session.line(response(usage={"cache_creation": {}})).replace(renamed, b'"new_name"'))
    assert use_history(lambda history: history.update.strange_replies) == 1


def test_every_report_warns_of_a_changed_format(home):
    session = home.session().add(response())
    session.add(session.line(response()).replace(b'"usage"', b'"new_name"'))
    assert "missing from 1 transcript line, so totals are short" in home.run("usage").stderr


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such names.")
def test_odd_things_in_the_clients_folder_cost_nothing(home):
    folder = home.session().add(response()).path.parent
    (folder / os.fsdecode(b"\xfe.jsonl")).write_text(json.dumps(response()) + "\nbroken\n", encoding="utf-8")
    os.mkfifo(folder / "pipe.jsonl")
    (folder / "folder.jsonl").mkdir()
    (folder / "loop").symlink_to("..")
    (folder / "dangling.jsonl").symlink_to("gone")
    assert home.json("usage", "session")["totals"]["requests"] == 2


def test_unchanged_file_is_not_opened_again(home, monkeypatch):
    home.session().add(response())
    home.totals()
    monkeypatch.delattr(transcript, "read_new")
    assert home.totals().requests == 1
