import json
import re
import subprocess
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from ctxtoll.core.units import MINUTE_MS, now_ms
from ctxtoll.files.state import read_state, write_state
from ctxtoll.install.faults import read_faults
from ctxtoll.install.launch import hook_argv
from ctxtoll.live.machine import publish_burn
from ctxtoll.live.statusline import status_line
from tests.support.data import shared_paths
from tests.support.fake_api import Reply
from tests.support.hooks import status_payload


def coloured(*arguments, **fields):
    return status_line(status_payload(*arguments, **fields), now_ms())


def plain(text):
    return re.sub("\x1b\\[[0-9]+m", "", text)


def draw(context=20_000, **fields):
    return plain(coloured(context=context, **fields))


def test_the_whole_line():
    draw(69_400, requests=1, five_hour=1)
    for requests in range(2, 84):
        draw(200_000, requests=requests, five_hour=1, resets_at=1)
    for requests, percent in zip(range(84, 89), (12.9, 13.4, 14, 14.5, 15), strict=True):
        line = draw(486_000, requests=requests, five_hour=percent, resets_at=18_001)
    assert line.split("\n") == [
        "Opus 5.6 · shop · ▕██████░░░░░░▏ 486k · 24k/turn · 7.0× · 88t · 5h 15% ~162t left · 7d 3%"
        " · cold in 59m, then 972k",
        "Each turn now costs 24k input tokens before any work. /clear when this task is done.",
    ]


@pytest.mark.parametrize(("context", "colour"), [(59_999, 32), (60_000, 33), (119_999, 33), (120_000, 31)])
def test_the_context_changes_colour_and_only_red_has_advice(context, colour):
    line = coloured(context=context)
    assert f"\x1b[{colour}m{round(context / 1000)}k" in line
    assert ("/clear" in line) == (colour == 31)


def test_variables_beat_the_settings_and_a_bad_one_is_ignored(home, monkeypatch):
    home.configure("[statusline]\nhigh_tokens = 10000")
    assert "/clear" in draw()
    monkeypatch.setenv("CC_CTX_HIGH", "lots")
    assert "/clear" in draw()
    monkeypatch.setenv("CC_CTX_HIGH", "30000")
    monkeypatch.setenv("CC_CTX_WARN", "100")
    assert "\x1b[33m20k" in coloured()
    monkeypatch.setenv("CC_CTX_FULL_PCT", "4")
    assert "/compact" in draw(40_000)


def test_a_full_window_is_told_to_compact_and_the_percentage_says_what_it_is_of():
    assert "/clear" in draw(158_000, window=200_000)
    assert draw(160_000, window=200_000).endswith("/compact now: 80% of the window is full.")
    payload = status_payload(context=340_000)
    payload["context_window"]["used_percentage"] = 85
    assert "85% of the auto-compact window" in status_line(payload, now_ms())


def test_a_window_smaller_than_the_context_is_not_believed():
    assert "▕████░░░░░░░░▏ 300k" in draw(300_000, window=200_000)
    assert not read_state("window-s1")


def test_dollars_show_only_when_asked_for(monkeypatch):
    publish_burn("other", "api", [(now_ms(), 30)], now_ms())
    assert "$" not in draw(486_000)
    monkeypatch.setenv("CC_SHOW_COST", "0")
    assert "$" not in draw(486_000)
    monkeypatch.setenv("CC_SHOW_COST", "1")
    line = draw(486_000)
    assert all(part in line for part in ("24k/turn ($0.10)", "$12.50", "972k ($3.89)"))


@pytest.mark.parametrize(
    ("model", "fields", "rent"),
    [
        ("claude-opus-4-6", {}, "20k"),
        ("claude-opus-5-6[1m]", {}, "10k"),
        ("claude-opus-5-6", {"fast_mode": True}, "20k"),
        ("claude-haiku-5-5", {}, "100k"),  # Its long-context tier.
        ("some-new-model", {}, "20k"),
    ],
)
def test_rent_follows_the_read_price(model, fields, rent):
    assert f" {rent}/turn " in draw(200_000, model={"id": model}, **fields)


def test_an_advisor_turn_does_not_double_the_context():
    payload = status_payload(context=100_000)
    steps = [{"type": kind, "input_tokens": 50_000} for kind in ("message", "advisor_message", "message")]
    payload["context_window"]["current_usage"]["iterations"] = steps
    assert "▏ 50k" in plain(status_line(payload, now_ms()))


def test_the_ratio_is_hidden_when_the_start_was_not_seen():
    draw(300_000, requests=40)
    assert "×" not in draw(310_000, requests=41)
    draw(300_000, session_id="resumed", prompt_cache=None)
    assert "×" not in draw(310_000, session_id="resumed", requests=1)


def test_turns_count_requests_through_redraws_and_restarts():
    assert "3t" in draw(requests=3)
    assert "3t" in draw(requests=3)
    assert "3t" in draw(prompt_cache=None)
    assert "5t" in draw(21_000, requests=2)
    lines = [draw(context, session_id="older", prompt_cache=None) for context in (20_000, 20_000, 0, 21_000)]
    assert [re.search(r"(\d+)t", line)[1] for line in lines] == ["1", "1", "1", "2"]


def test_turns_left_needs_five_samples_of_one_window():
    for turn in range(1, 5):
        assert "left" not in draw(requests=turn, five_hour=10 + turn) + draw(requests=turn, five_hour=10 + turn)
    assert "5h 15% ~85t left" in draw(requests=5, five_hour=15)
    assert "left" not in draw(requests=6, five_hour=16, resets_at=18_001)


def test_a_cold_cache_and_the_last_miss():
    cache = {"requests": 4, "ttl": "5m", "expires_at": time.time() - 1, "recache_tokens_if_cold": 40_000}
    cache |= {"warm": True, "last_miss_at": 5, "last_miss_cause": {"causes": ["model_changed"]}}
    assert draw(40_000, prompt_cache=cache).endswith("cache cold, next turn 50k · miss: model changed")
    assert "miss" not in draw(40_000, prompt_cache=cache | {"requests": 14})


def test_marks_come_from_state_and_expire():
    publish_burn("s1", "shop", [(now_ms(), 99)], now_ms())
    publish_burn("calm", "blog", [(now_ms(), 2)], now_ms())
    assert "burning" not in draw()
    publish_burn("hot", "api", [(now_ms(), 20)], now_ms())
    write_state("droppable-s1", {"tokens": 8000})
    assert draw().endswith("8.0k droppable · ▲ api burning")
    assert "burning" not in status_line(status_payload(), now_ms() + 11 * MINUTE_MS)


def test_reports_get_the_window_and_a_quota_whose_age_is_true():
    status_line(status_payload(five_hour=15), 1000)
    status_line(status_payload("s2", five_hour=20), 2000)
    status_line(status_payload(five_hour=15), 3000)
    assert (read_state("quota")["at_ms"], read_state("quota")["five_hour"]["used_percentage"]) == (2000, 20)
    assert read_state("window-s1") == {"model": "claude-opus-5-6", "window_tokens": 1_000_000}


def test_segments_can_be_chosen_and_ordered(home):
    home.configure('[statusline]\nsegments = ["seven_day", "context"]')
    assert draw(486_000) == "7d 3% · 486k"


def test_every_width_fits_and_keeps_the_context(monkeypatch):
    for columns in range(10, 140):
        monkeypatch.setenv("COLUMNS", str(columns))
        rows = draw(486_000, workspace={"project_dir": "/home/user/商店のサイト"}).split("\n")
        assert "486k" in rows[0]
        assert max(map(cell_len, rows)) <= columns - 4
    monkeypatch.setenv("COLUMNS", "34")
    assert draw(486_000) == "486k · 24k/turn · 5h 15%\n24k/turn: /clear"


def test_names_cannot_steer_the_terminal_and_ids_are_not_paths(home, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    assert coloured("../../escape", model={"display_name": "a\x1b[2J\nb"}).isprintable()
    assert {path.parent for path in home.path.rglob("*escape*")} == {home.own / "state"}


@given(st.data())
def test_missing_fields_drop_out(data):
    def thinned(value):
        if not isinstance(value, dict):
            return value
        fates = {key: data.draw(st.sampled_from(["kept", "kept", "null", "gone"])) for key in value}
        return {key: thinned(value[key]) if fate == "kept" else None for key, fate in fates.items() if fate != "gone"}

    line = plain(status_line(thinned(status_payload(context=486_000)) | {"model": {"display_name": "Opus"}}, now_ms()))
    assert line.startswith("Opus")
    assert not re.search(r"None|· ·|·\s*$", line)


@pytest.mark.parametrize("stdin", ["", "{", "[]", "{}", '{"context_window": {"current_usage": {"input_tokens": []}}}'])
def test_a_fault_prints_a_blank_line(home, stdin):
    done = subprocess.run(hook_argv("statusline"), input=stdin, capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("\n", "")
    assert home.run("statusline", stdin=stdin).stdout == "\n"


def test_the_line_needs_neither_good_settings_nor_a_home_to_write_in(home):
    home.configure("[statusline")
    assert "20k" in home.run("statusline", stdin=json.dumps(status_payload())).stdout
    nowhere = {"CTXTOLL_HOME": str(home.own / "config.toml" / "below a file")}
    assert "20k" in home.run("statusline", stdin=json.dumps(status_payload()), env=nowhere).stdout
    assert home.run("statusline", stdin="{", env=nowhere).stdout == "\n"


def test_the_command_draws_the_same_line(home):
    assert home.run("statusline", stdin="\ufeff" + json.dumps(status_payload())).stdout == coloured() + "\n"
    assert home.run("statusline", stdin="{").stdout == "\n"
    assert "JSONDecodeError" in read_faults()["statusline"]["error"]


@pytest.mark.parametrize("path", shared_paths("client/payloads/statusline-*.json"))
def test_real_payloads(path):
    payload = json.loads(path.read_bytes())
    line = plain(status_line(payload, now_ms()))
    assert line.startswith(f"{payload['model']['display_name']} · proj")
    assert ("/turn" in line) == bool(payload["context_window"]["total_input_tokens"])
    assert ("7d 41%" in line) == ("rate_limits" in payload)


def test_the_real_client_draws_it_and_the_watcher_gets_its_quota(client):
    client.subscribe()
    client.ctxtoll("install")
    client.api.play([Reply("One.", context_tokens=30_000), Reply("Two.", context_tokens=210_000)])
    with client.terminal("--model", "claude-opus-5-6") as terminal:
        terminal.send("First.")
        terminal.wait_for("30k · 1.5k/turn")
        terminal.send("Second.")
        terminal.wait_for("210k · 11k/turn · 7.0× · 2t · 5h 15% · 7d 3% · cold in ")
        terminal.wait_for("/clear when this task is done")
        watched = json.loads(client.ctxtoll("watch", "--once", "--json"))
    assert watched["quota"]["five_hour"]["used_percentage"] == 15
    assert [(row["current"], row["window_known"]) for row in watched["sessions"]] == [(True, True)]
