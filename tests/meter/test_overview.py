import pytest
from rich.cells import cell_len

from tests.support.home import ago, response

DAY = 86_400


def test_periods_split_and_dearest_sessions_agree(home):
    home.session("dear").add(response(0, 100_000, 200_000, 5_000_000, at=ago(3 * DAY)))
    home.session("cheap").add(response(0, 1000, at=ago(0)))
    home.session("past").add(response(0, 1_000_000, at=ago(40 * DAY)))
    report = home.json()
    assert [period["cost_usd"] for period in report["periods"]] == pytest.approx([0.02, 4.02, 24.02])
    assert [part["cost_usd"] for part in report["split"]] == pytest.approx([1, 1, 2.02, 0])
    assert [row["key"] for row in report["dearest"]] == ["dear", "cheap"]


def test_old_history_is_still_explained(home):
    home.session("past").add(response(0, 1_000_000, at=ago(40 * DAY)))
    assert "$20.00  100%" in home.run().stdout


def test_demo_fits_a_screen_and_leaves_the_user_alone(home):
    home.session("mine").add(response(at=ago(5)))
    result = home.run("--demo")
    assert result.stderr == "This is generated data. Your own is left alone.\n"
    screen = result.stdout
    assert "Checkout" in screen
    assert "mine" not in screen
    assert max(map(cell_len, screen.splitlines())) <= 80
    assert not home.own.exists()
    assert not list((home.path / "tmp").iterdir())
