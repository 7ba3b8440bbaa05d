import json

import pytest

from ctxtoll.install.installer import enable
from ctxtoll.reports.replay import advice
from tests.why.talk import Talk, advised, replayed


def savings():
    return {action.name: action.saving_usd for action in advised().actions}


def settle(home, **settings):
    (home.claude / "settings.json").write_text(json.dumps(settings), encoding="utf-8")


def test_an_empty_history_gets_no_advice():
    assert advised() == advice.Advice([], 0, 0)


def test_advice_has_the_figures_of_replay_and_names_each_catch(home):
    Talk(home.session()).type().loop(160)
    _, policies = replayed()
    assert policies["split-40"].saving > policies["compact-150k"].saving
    assert list(savings()) == ["autopilot", "compact-150k", "lower-floor"]
    assert savings() == {
        name: pytest.approx(policies["default"].cost_usd - policies[name].cost_usd) for name in savings()
    }
    screen = home.run(env={"COLUMNS": "100"}).stdout
    assert all(action.command in screen and action.catch in screen for action in advised().actions)


@pytest.mark.parametrize("by_model", [False, True])
def test_a_saving_is_on_top_of_the_compaction_in_force(home, by_model):
    Talk(home.session()).type().loop(160)
    _, policies = replayed()
    window = {"autoCompactWindow": 200_000}
    settle(home, **({"modelSettings": {"claude-opus-5-6": window}} if by_model else window))
    further_usd = policies["compact-200k"].cost_usd - policies["compact-150k"].cost_usd
    assert savings()["compact-150k"] == pytest.approx(further_usd)


def test_a_feature_that_is_on_is_not_advised_again(home):
    Talk(home.session()).type().loop(160)
    enable("autopilot", {"cold_only": True})
    assert "autopilot" in savings()
    enable("autopilot", {"cold_only": False})
    assert savings().keys().isdisjoint(["autopilot", "cold-cache"])


def test_what_a_setting_would_override_is_not_advised(home):
    Talk(home.session()).type().loop(160)
    settle(home, env={"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "400000"})
    assert list(savings()) == ["autopilot", "lower-floor"]
    settle(home, autoCompactEnabled=False)
    assert list(savings()) == ["lower-floor"]


def test_a_sample_stands_for_all_sessions_and_says_so(home, monkeypatch):
    Talk(home.session(), floor=100_000).type().loop(30, 10)
    for _ in range(12):
        Talk(home.session(), floor=4000).type().loop(2, 10)
    exact = savings()
    monkeypatch.setattr(advice, "SAMPLE_SESSIONS", 8)
    assert savings() == pytest.approx(exact, rel=0.05)
    assert (advised().replayed_sessions, advised().sessions) == (8, 13)


def test_a_session_too_long_to_replay_quickly_is_passed_over(home, monkeypatch):
    Talk(home.session()).type().loop(5)
    alone = savings()
    Talk(home.session()).type().loop(30)
    monkeypatch.setattr(advice, "SAMPLE_REQUESTS", 20)
    assert savings() == alone


def test_a_running_session_is_read_again_only_once_it_has_grown_by_a_tenth(home, traced_paths):
    talk = Talk(home.session()).type().loop(40)
    before = savings()
    talk.loop(4)
    assert savings()["lower-floor"] > before["lower-floor"]
    assert len(traced_paths) == 1
    talk.loop(1)
    savings()
    assert len(traced_paths) == 2
