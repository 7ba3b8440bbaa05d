import asyncio
import json
import os
import sys
import time
from pathlib import Path

import pytest
from rich.cells import cell_len

from ctxtoll.core.window import compaction_tokens
from ctxtoll.files.state import write_state
from ctxtoll.ingest.history import use_history
from ctxtoll.live.watch import watch
from ctxtoll.terminal.watch import sessions_table
from ctxtoll.terminal.watch_app import WatchApp
from tests.support.home import ago, response


def look():
    return use_history(watch)


def only():
    (row,) = look().sessions
    return row


def register(home, session_id, **fields):
    (home.claude / "sessions").mkdir(exist_ok=True)
    process = {"pid": os.getpid(), "sessionId": session_id, "startedAt": time.time() * 1000, **fields}
    (home.claude / "sessions" / f"{len(os.listdir(home.claude / 'sessions'))}.json").write_text(json.dumps(process))


@pytest.mark.parametrize(
    ("fields", "state"),
    [(None, "unknown"), ({}, "live"), ({"pid": 2**22 + 5}, "closed"), ({"startedAt": 1_700_000_000_000}, "closed")],
)
def test_state_comes_from_the_process(home, fields, state):
    home.session("s").add(response(at=ago(60)))
    if fields is not None:
        register(home, "s", **fields)
    assert only().state == state


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has these fields")
def test_reused_pid_is_not_alive_and_a_containers_is_unknown(home):
    began = Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19]
    for name, fields in {
        "live": {"procStart": began},
        "closed": {},
        "unknown": {"pidDomain": "linux:a:pid:[1]"},
    }.items():
        home.session(name).add(response(at=ago(60)))
        register(home, name, **{"procStart": "1", **fields})
    assert {row.session_id: row.state for row in look().sessions} == {
        name: name for name in ("live", "closed", "unknown")
    }


def test_open_window_shows_before_its_first_prompt_and_an_old_session_does_not(home):
    home.session("old").add(response(at=ago(3600)))
    register(home, "new", name="shop-12", cwd="/home/user/shop")
    assert (only().name, only().context_tokens) == ("shop-12", 0)
    assert len(home.json("watch", "--once", "--since", "2h")["sessions"]) == 2


def test_burn_covers_subagents_and_names_the_hottest(home):
    calm = home.session("calm").add(response(1000, 0, at=ago(60)), response(5000, 0, at=ago(700)))
    calm.add(response(9999, 0, at=ago(5 * 3600 + 5)))
    hot = home.session("hot").add(response(0, 0, read=100_000, at=ago(90)))
    hot.agent("busy").add(response(3_000_000, 0, at=ago(30), stop_reason="tool_use", model="mystery"))
    hot.agent("done").add(response(0, 200, at=ago(30)))
    report = home.json("watch", "--once")
    assert report["burn"] == {"10m": 3_007_000, "5h": 3_012_000}
    assert [(row["context_tokens"], row["subagents"]) for row in report["sessions"]] == [(100_000, 1), (9999, 0)]
    top = home.run("watch", "--once").stdout.splitlines()[0]
    assert top.startswith("! Burn 3.0M/10m")
    assert top.endswith(" hot")


def test_unknown_window_is_not_guessed(home, monkeypatch):
    home.session("s").add(response(read=150_000, at=ago(5), model="claude-sonnet-4-6"))
    assert (only().window_tokens, only().window_known) == (200_000, False)
    assert "win?" in home.run("watch", "--once").stdout
    write_state("window-s", {"model": "claude-sonnet-4-6[1m]", "window_tokens": 1_000_000})
    assert (only().window_tokens, only().window_known) == (1_000_000, True)
    monkeypatch.setenv("CLAUDE_CTX_WINDOW", "500000")
    assert only().window_tokens == 500_000


@pytest.mark.parametrize(("context", "colour"), [(183_000, "green"), (184_000, "yellow"), (276_000, "red")])
def test_colour_follows_the_way_to_compaction(home, context, colour):
    home.session().add(response(context, at=ago(5)))
    cell = next(iter(sessions_table([only()], 80).columns[2].cells))
    assert cell.spans[0].style == colour


def test_compaction_point_follows_the_clients_settings():
    assert compaction_tokens(200_000) == 167_000
    assert compaction_tokens(1_000_000, "m", {"autoCompactWindow": 50_000}) == 367_000
    settings = {"autoCompactWindow": 200_000, "modelSettings": {"m": {"autoCompactWindow": 300_000}}}
    assert compaction_tokens(1_000_000, "m", settings) == 267_000
    assert compaction_tokens(1_000_000, "m", settings, {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "5"}) == 67_000
    assert compaction_tokens(1_000_000, "m", {"autoCompactEnabled": False}) == 1_000_000


def test_context_after_a_compaction_is_the_small_one(home):
    boundary = {
        "type": "system",
        "subtype": "compact_boundary",
        "timestamp": ago(5),
        "compactMetadata": {"postTokens": 9000},
    }
    session = home.session().add(response(read=300_000, at=ago(9)), boundary)
    assert (only().context_tokens, only().context_estimated) == (9000, True)
    session.add(response(30_000, at=ago(1)))
    assert (only().context_tokens, only().context_estimated) == (30_000, False)


@pytest.mark.parametrize(("idle_seconds", "cost_usd"), [(200, 0.02), (400, 0.5)])
def test_next_turn_is_a_read_while_warm_and_a_write_once_cold(home, idle_seconds, cost_usd):
    home.session().add(response(0, 5, write=100_000, at=ago(idle_seconds)))
    assert only().next_turn_usd == cost_usd


def test_current_window_comes_from_the_pointer_alone(home):
    for name, age in ("typed", 100), ("busy", 1):
        home.session(name).add(response(at=ago(age)))
    assert not any(row.current for row in look().sessions)
    write_state("pointer", {"session_id": "typed"})
    assert [row.session_id for row in look().sessions if row.current] == ["typed"]


def test_quota_is_shown_until_it_resets(home):
    limits = {"five_hour": {"used_percentage": 90, "resets_at": time.time() - 1}}
    write_state("quota", {"at_ms": 1, **limits, "seven_day": {"used_percentage": 3.5, "resets_at": time.time() + 99}})
    assert (look().quota.five_hour, look().quota.seven_day.used_percentage) == (None, 3.5)


@pytest.mark.parametrize("columns", [40, 80])
def test_picture(home, snapshot, columns):
    for number, title in enumerate(["Sửa lỗi thanh toán trên trang chủ", "修复结账流程中的错误和其他问题"], 1):
        home.session(title[0]).add({"type": "ai-title", "aiTitle": title}, response(read=number * 140_000, at=ago(5)))
    screen = home.run("watch", "--once", env={"COLUMNS": str(columns)}).stdout
    assert max(map(cell_len, screen.splitlines())) <= columns
    assert screen == snapshot


def test_live_screen_sorts_shows_detail_and_follows_the_files(home):
    home.session("big").add(response(90_000, at=ago(5)))
    small = home.session("a-small").add(response(1000, at=ago(5)))

    async def use():
        app = WatchApp(look(), look, 0.05)
        async with app.run_test(size=(80, 24)) as pilot:
            await pilot.press(*"ssss", "enter")
            small.add(response(55_555, at=ago(1)))
            for _ in range(200):
                await pilot.pause(0.05)
                if "55,555" in app.export_screenshot():
                    break
            return app.export_screenshot()

    assert "55,555" in asyncio.run(use())
