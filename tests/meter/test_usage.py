import csv
import io
import subprocess
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from ctxtoll.core.calendar import QUARTER_MS, Calendar, month_start, parse_day
from ctxtoll.core.errors import CtxtollError
from ctxtoll.reports.usage import KINDS
from tests.support.home import ago, response


def requests_by_key(home, *arguments, **options):
    return {row["key"]: row["requests"] for row in home.json("usage", *arguments, **options)["rows"]}


@pytest.fixture
def winter(home):
    shop = home.session("aaaa1111-shop").add(
        {"type": "ai-title", "aiTitle": "Sửa lỗi thanh toán 修复结账流程中的错误和其他问题"}
    )
    shop.add(response(900, 40_000, 200_000, 9_000_000, at="2026-11-30T18:30:00Z"))
    shop.add(response(900, 9000, 50_000, 2_000_000, at="2026-12-01T12:00:00Z", gitBranch="fix"))
    blog = home.session("bbbb2222-blog", "/home/user/blog/.claude/worktrees/draft")
    blog.add(response(50, 7000, 30_000, 800_000, at="2026-12-20T23:50:00Z", model="claude-sonnet-5-6"))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("daily", {"2026-11-30": 1, "2026-12-01": 1, "2026-12-20": 1}),
        ("daily --timezone asia/kolkata", {"2026-12-01": 2, "2026-12-21": 1}),
        ("daily --since 20261201 --until 2026-12-20", {"2026-12-01": 1, "2026-12-20": 1}),
        ("daily --order desc --project shop", {"2026-12-01": 1, "2026-11-30": 1}),
        ("daily --project nothing", {}),
        ("weekly", {"2026-11-30": 2, "2026-12-14": 1}),
        ("weekly --start-of-week Sunday", {"2026-11-29": 2, "2026-12-20": 1}),
        ("monthly", {"2026-11": 1, "2026-12": 2}),
        ("monthly --billing-day 17", {"2026-11-17": 2, "2026-12-17": 1}),
        ("project", {"/home/user/shop": 2, "/home/user/blog": 1}),
        ("branch", {"main": 2, "fix": 1}),
        ("model --order asc", {"claude-sonnet-5-6": 1, "claude-opus-5-6": 2}),
    ],
)
def test_rows(home, winter, arguments, expected):
    assert list(requests_by_key(home, *arguments.split()).items()) == list(expected.items())


def test_flag_beats_the_configured_zone(home, winter):
    home.configure("timezone = 'Asia/Tokyo'")
    assert home.json("usage")["timezone"] == "Asia/Tokyo"
    assert home.json("usage", "-z", "UTC")["timezone"] == "UTC"


def test_blocks_open_on_the_hour_and_last_five(home):
    home.session().add(*(response(at=f"2026-12-01T{time}Z") for time in ("09:40", "13:59", "14:00", "23:10")))
    assert requests_by_key(home, "blocks") == {
        f"2026-12-01T{hour}:00:00+00:00": n for hour, n in [("09", 2), ("14", 1), ("23", 1)]
    }


def test_open_block_has_a_rate_and_a_projection(home):
    home.session().add(response(1_000_000, 0, at=ago(1800)))
    pace = home.json("usage", "blocks")["rows"][0]["active"]
    assert pace["cost_usd_per_hour"] == pytest.approx(8, rel=0.05)
    assert pace["projected_cost_usd"] == pytest.approx(4 + 8 * pace["remaining_minutes"] / 60, rel=0.05)


def test_csv_keeps_names_as_text(home):
    home.session("s").add({"type": "custom-title", "customTitle": '=HYPERLINK("x"),\n'}, response())
    (row,) = csv.DictReader(io.StringIO(home.run("usage", "session", "--csv", "--breakdown").stdout))
    assert (row["name"], row["model"], row["output_tokens"]) == ('\'=HYPERLINK("x"), ', "claude-opus-5-6", "100")


@pytest.mark.parametrize("kind", KINDS)
def test_tables(home, winter, kind, snapshot):
    screens = {width: home.run("usage", kind, "-b", env={"COLUMNS": str(width)}).stdout for width in (80, 40)}
    for width, screen in screens.items():
        assert max(map(cell_len, screen.splitlines())) <= width
    assert "".join(screens.values()) == snapshot


def test_names_cannot_steer_the_terminal(home):
    home.session().add({"type": "custom-title", "customTitle": "\x1b]0;x\x07[red]hi[/]"}, response())
    screen = home.run("usage", "session").stdout
    assert "\x1b" not in screen
    assert "[red]hi[/]" in screen


def test_legacy_code_page_gets_plain_characters(home, winter):
    screen = home.run("usage", "session", env={"PYTHONIOENCODING": "ascii"}).stdout
    assert screen.isascii()
    assert "-----" in screen


def test_closed_pipe_is_quiet(home, winter):
    with home.start("usage", "--json", stdin=subprocess.DEVNULL) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--since 01/02/2026", "year first"),
        ("--since 2026-12-02 --until 2026-12-01", "Swap"),
        ("-z Mars/Base", "time zone"),
    ],
)
def test_bad_option_is_named(home, arguments, cause):
    assert cause in home.run("usage", *arguments.split(), status=1).stderr


def test_seven_days_include_today():
    assert parse_day("7d", date(2026, 12, 7)) == parse_day("1W", date(2026, 12, 7)) == date(2026, 12, 1)


@given(st.text("0123456789-/.dwW² ", max_size=12))
def test_any_text_is_a_day_or_a_clear_error(text):
    try:
        assert isinstance(parse_day(text, date(2026, 12, 1)), date)
    except CtxtollError as error:
        assert repr(text) in str(error)  # noqa: PT017 - either outcome is right.


@given(st.dates(date(2020, 1, 1), date(2030, 1, 1)), st.integers(1, 31))
def test_month_starts_on_the_billing_day_or_a_short_months_last(day, billing_day):
    start = month_start(day, billing_day)
    assert timedelta() <= day - start < timedelta(31)
    assert start.day == billing_day or (start + timedelta(1)).day == 1


@given(
    st.sampled_from(["Europe/Paris", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"]),
    st.integers(0, 35_000),
)
def test_offsets_follow_clock_changes(zone, quarter):
    first_ms = int(datetime(2026, 1, 1, tzinfo=UTC).timestamp() * 1000)
    at_ms = first_ms + quarter * QUARTER_MS
    offsets = Calendar(zone).offsets(first_ms, at_ms)
    offset_ms = next(offset for from_ms, offset in reversed(offsets) if from_ms <= at_ms)
    assert timedelta(milliseconds=offset_ms) == datetime.fromtimestamp(at_ms / 1000, ZoneInfo(zone)).utcoffset()


def test_projects_with_one_name_keep_it_when_their_paths_are_cut(home):
    for user in "ann", "ben":
        home.session(cwd=f"/home/{user}/{'deep/' * 20}shop").add(response())
    shown = home.run("usage", "project").stdout
    assert "shop (/home/ann/" in shown
    assert "shop (/home/ben/" in shown


def test_demo_never_shows_a_real_database(home):
    assert "not both" in home.run("usage", "--demo", "--database", "postgresql:///none", status=2).stderr


@pytest.mark.parametrize("words", ["", "usage", "usage daily", "team", "serve"])
def test_misplaced_url_is_refused_without_its_password(home, words):
    stderr = home.run(*words.split(), "postgresql://ann:SECRET@127.0.0.1/team", status=2).stderr
    assert "127.0.0.1" in stderr
    assert "SECRET" not in stderr
