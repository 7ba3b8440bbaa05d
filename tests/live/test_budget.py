import msgspec
import pytest

from ctxtoll.ingest.history import use_history
from ctxtoll.live.budget import budget_warnings, budgets
from ctxtoll.sources.requests import parse_time_ms
from tests.support.home import response


def spend(home, usd, at, cwd="/home/user/shop", **fields):
    home.session(cwd=cwd).add(response(round(usd * 250_000), 0, at=at, **fields))


def at(moment, work=budgets):
    return use_history(lambda history: work(msgspec.structs.replace(history, now_ms=parse_time_ms(moment))))


def figures(moment):
    return [(round(use.spent_usd, 2), round(use.forecast_usd, 2), use.state) for use in at(moment)]


def test_no_budget_no_warning(home):
    spend(home, 500, "2026-11-10T09:00Z")
    assert at("2026-11-10T12:00Z", budget_warnings) == []


def test_a_day_is_cut_in_the_users_zone(home):
    home.configure('timezone = "Asia/Tokyo"\n[budget]\nday_usd = 10')
    spend(home, 50, "2026-11-09T14:00Z")
    spend(home, 4, "2026-11-09T16:00Z")
    assert figures("2026-11-10T03:00Z") == [(4, 8, "ok")]
    assert at("2026-11-09T21:00Z", budget_warnings) == [
        "Today's budget: $4.00 of $10.00 (40%), forecast $16.00 at this pace."
    ]


@pytest.mark.parametrize(("billing_day", "began", "now"), [(17, "11-17", "12-02"), (31, "10-31", "11-15")])
def test_a_month_starts_on_the_billing_day(home, billing_day, began, now):
    home.configure(f"billing_day = {billing_day}\n[budget]\nmonth_usd = 100")
    spend(home, 500, f"2026-{began}T00:00+01:00")
    spend(home, 85, f"2026-{began}T01:00Z")
    assert figures(f"2026-{now}T00:00Z") == [(85, 170, "near")]


def test_projects_by_name_or_path(home):
    home.configure('[budget.project_usd]\nSHOP = 10\n"/home/user/blog/" = 100\nunused = 5')
    spend(home, 11, "2026-11-02T09:00Z")
    spend(home, 7, "2026-11-02T09:00Z", "/home/user/blog")
    spend(home, 90, "2026-11-02T09:00Z", "/home/user/shopping")
    assert figures("2026-11-16T00:00Z") == [(11, 22, "over"), (7, 14, "ok"), (0, 0, "ok")]


def test_unpriced_spend_is_named_not_taken_as_free(home):
    home.configure("[budget]\nmonth_usd = 10")
    spend(home, 50, "2026-11-02T09:00Z", model="claude-next-9")
    assert "without the models that have no price" in at("2026-11-16T00:00Z")[0].text
