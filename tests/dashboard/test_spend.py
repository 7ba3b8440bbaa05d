import csv
import io

import pytest

from ctxtoll.ingest.history import use_history
from ctxtoll.reports.query import Query
from ctxtoll.reports.spend import COLUMNS, TOKEN_KIND, spend
from ctxtoll.reports.usage import usage
from tests.support.browser import dashboard
from tests.support.home import response
from tests.support.otlp import event, hear


def report(widest=None, **query):
    return use_history(lambda history: spend(history, Query(**query), [*COLUMNS, TOKEN_KIND], widest))


def test_days_are_cut_in_the_users_zone_and_hidden_spend_has_its_own(home):
    home.configure('timezone = "Asia/Tokyo"')
    home.session("s").add(response(1000, 0, at="2026-12-01T14:59:00Z"), response(2000, 0, at="2026-12-01T15:00:00Z"))
    hear(event("away_summary", "s", 500, 0, at="2026-12-04T01:00:00Z"))
    whole = report()
    assert [day.day for day in whole.days] == [1, 2, 3, 4]
    assert (whole.visible.daily_usd, whole.hidden_daily_usd) == ([0.004, 0.008, 0, 0], [0, 0, 0, 0.002])
    assert report(since="2026-11-30", until="2026-12-01").visible.daily_usd == [0, 0.004]
    assert report(since="2026-12-05").days == []


def test_a_model_with_no_price_is_unknown_and_a_wrong_clock_adds_one_day(home):
    home.session().add(response(), response(model="claude-next"), response(at="2021-01-01T00:00:00Z"))
    whole = report()
    assert [(series.key, series.cost_usd) for series in whole.stacks["model"]][1] == ("claude-next", None)
    assert (len(whole.days), whole.unpriced_models) == (2, ["claude-next"])


def test_every_stack_of_real_sessions_adds_up_to_usage_day_by_day(field, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(field))
    daily = {row.key: row.cost_usd for row in use_history(lambda history: usage(history, Query(), "daily")).rows}
    whole = report(widest=3)
    for stack in whole.stacks.values():
        assert len(stack) == 4
        sums = map(sum, zip(*(series.daily_usd for series in stack), strict=True))
        assert {str(day): usd for day, usd in zip(whole.days, sums, strict=True) if usd} == pytest.approx(daily)


def test_the_export_names_every_series_as_text_and_sums_to_all_spend(home):
    for number in range(12):
        home.session(f"s{number}", gitBranch=f'=cmd|"{number},').add(response(1000, 0))
    hear(event("away_summary", "s0", 500, 0))
    with dashboard(home) as served:
        rows = list(csv.DictReader(io.StringIO(served.request("/api/spend.csv?by=branch")[1].decode())))
        assert served.request("/api/spend.csv?by=session_id")[0] == 400
    assert {row["branch"] for row in rows if row["spend"] == "visible"} == {f"'=cmd|\"{n}," for n in range(12)}
    assert sum(float(row["cost_usd"]) for row in rows) == pytest.approx(12 * 0.004 + 0.002)
