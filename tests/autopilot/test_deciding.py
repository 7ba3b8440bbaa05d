"""The hook that decides, given what the shim would tell it."""

import random
import uuid

import pytest

from ctxtoll.core.units import HOUR_MS, MINUTE_MS, now_ms
from ctxtoll.distill.policy import RECALL_SHIELD_REQUESTS
from ctxtoll.files.journal_lines import read_journal
from ctxtoll.files.state import read_state
from ctxtoll.hooks.autopilot import run
from ctxtoll.install.autopilot_health import PROVEN_VERSION


def tell(event, **news):
    known = {"session_id": "s", "version": PROVEN_VERSION, "cold_only": False, "steps": [], "prompt_chars": 9}
    limits = {"window_tokens": 1_000_000, "settings": {}, "variables": {}, "model": "claude-opus-5-6"}
    return run({"event": event, **known, **limits, **news})


def read(number, ago_ms=0, one_hour=False, **news):
    """The request with this number, whose response read a file of 10k tokens."""
    usage = {"model": "claude-opus-5-6", "input_tokens": 0, "output_tokens": 50}
    usage |= {"cache_creation_input_tokens": 10_000, "cache_read_input_tokens": 10_000 * (number + 1)}
    usage |= {"ephemeral_1h_input_tokens": 10_000 * one_hour}
    step = {"usage": usage, "sent_ms": now_ms() - ago_ms, "reply_chars": 0}
    calls = [[f"call-{number}", "Read", {"file_path": f"/{number}"}, "x" * 22_000]]
    return tell("results", **{"steps": [step], "calls": calls, **news})


@pytest.mark.parametrize(
    ("idle_ms", "one_hour", "due"),
    [
        (4 * MINUTE_MS, False, False),
        (6 * MINUTE_MS, False, True),
        (6 * MINUTE_MS, True, False),
        (2 * HOUR_MS, True, True),
    ],
)
def test_a_slow_tool_or_a_pause_makes_the_cache_cold(idle_ms, one_hour, due):
    assert not any(read(number, one_hour=one_hour)["due"] for number in range(3))
    assert read(3, idle_ms, one_hour)["due"] == tell("prompt")["due"] == due


def test_the_clients_own_expiry_wins_as_its_side_requests_keep_the_cache_warm():
    for number in range(4):
        read(number, HOUR_MS)
    assert not tell("prompt", expires_ms=now_ms() + MINUTE_MS)["due"]


@pytest.mark.parametrize("news", [{"settings": {"autoCompactEnabled": False}}, {"compacted_to_tokens": 0}])
def test_nothing_is_due_without_auto_compaction_or_just_after_a_summary(news):
    assert [read(number, HOUR_MS)["due"] for number in range(4)][-1]
    assert not tell("prompt", **news)["due"]


def test_a_context_that_shrank_behind_its_back_asks_for_the_history():
    assert not any(read(number)["stale"] for number in range(6))
    assert read(1)["stale"]
    assert tell("prompt", messages=[], expires_ms=1) == {"due": False, "stale": False}


def test_the_holdout_is_about_its_share_and_each_session_is_drawn_once(home):
    home.configure("[autopilot]\nholdout = 0.3")
    draw = random.Random(0)
    for session_id in [str(uuid.UUID(int=draw.getrandbits(128), version=4)) for _ in range(200)] * 2:
        tell("prompt", session_id=session_id)
    drawn = [line["held_out"] for line in read_journal("holdout")]
    assert len(drawn) == 200
    assert sum(drawn) == pytest.approx(60, abs=15)


def test_a_recalled_result_counts_as_droppable_again_once_its_shield_is_gone():
    def droppable_after(numbers, command):
        for number in numbers:
            read(number, calls=[[f"call-{number}", "Bash", {"command": command}, "x" * 22_000 * (number < 2)]])
        return read_state("droppable-s").get("tokens", 0)

    droppable_after(range(1), "ctxtoll recall 0123456789abcdef")
    assert droppable_after(range(1, RECALL_SHIELD_REQUESTS), "ls") == 10_000
    assert droppable_after([RECALL_SHIELD_REQUESTS], "ls") == 20_000
