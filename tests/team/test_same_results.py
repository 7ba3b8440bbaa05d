"""Both databases give the same reports."""

import inspect
import shutil

import pytest

from ctxtoll.core.units import DAY_MS, folder_name
from ctxtoll.demo.machine import write_history
from ctxtoll.ingest.history import use_history
from tests.hidden import test_floor, test_hidden
from tests.ledger import test_counting
from tests.support.data import shared_paths
from tests.support.otlp import epoch_ms
from tests.team.machines import assert_same_reports, push

SCENARIOS = [
    pytest.param(test, id=name.removeprefix("test_"))
    for module in (test_counting, test_hidden, test_floor)
    for name, test in vars(module).items()
    if name.startswith("test_")
    and list(inspect.signature(test).parameters) == ["home"]
    and not hasattr(test, "hypothesis")
]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_each_scenario_of_the_local_tests(home, team, scenario):
    scenario(home)
    push(home, team.url)
    assert_same_reports(team.url)


@pytest.mark.parametrize("case", shared_paths("cases/*"))
def test_each_real_case(home, team, case):
    shutil.copytree(case / "projects", home.claude / "projects")
    push(home, team.url)
    assert assert_same_reports(team.url)["daily"]["totals"]["requests"]


def test_a_generated_history_across_a_change_of_the_clocks(home, team, monkeypatch):
    monkeypatch.setattr("ctxtoll.team.outgoing.BATCH_ROWS", 300)
    write_history(str(home.claude), 12_000_000, epoch_ms("2026-10-25T00:00Z") + 10 * DAY_MS, 20, 1000, seed=3)
    url = team.member("ana")
    assert push(home, url).new_requests == home.totals().requests > 1000
    assert assert_same_reports(url)["hidden by None"]["totals"]["hidden_usd"] > 0
    narrow = {"since": "2026-10-20", "until": "2026-10-30", "project": "shop", "timezone": "Europe/Paris"}
    assert 0 < assert_same_reports(url, **narrow)["daily"]["totals"]["requests"] < home.totals().requests


def test_the_field_set(home, team, field, monkeypatch):
    home.env["CLAUDE_CONFIG_DIR"] = str(field)
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(field))
    push(home, team.url)

    def shorten(history):
        """Some of these projects share a name, and a team counts those as one."""
        history.ledger.create_function("folder_name", 1, folder_name)
        history.ledger.execute("UPDATE sessions SET project = folder_name(project) WHERE project <> ''")

    use_history(shorten)
    assert len(assert_same_reports(team.url)["floor"]["sessions"]) > 50
