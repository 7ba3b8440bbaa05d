import json

import pytest

from ctxtoll.ingest.history import use_history
from ctxtoll.reports.floor import floor_report
from ctxtoll.reports.query import Query
from ctxtoll.store.floors import floor_toll
from ctxtoll.store.spend import Selection
from ctxtoll.terminal.floor import show_floor
from tests.support.data import shared_data
from tests.support.home import prompt, response

LATER = "2026-12-09T12:00:00.000Z"


def floor(**query):
    return use_history(lambda history: floor_report(history, Query(**query)))


def sizes(spread):
    return spread.sessions, spread.min_tokens, spread.median_tokens, spread.max_tokens


def test_every_request_pays_for_the_floor_at_the_rate_that_it_was_billed(home):
    session = home.session().add(prompt())
    for reply in response(1000, write=19_000), response(write=500, read=90_000), response(write=80_000, read=5000):
        floor()
        session.add(reply)
    session.agent("a").add(response(0, write=8000), response(read=9000))
    main_usd = (1000 * 4 + 19_000 * 5 + 20_000 * 0.2 + 5000 * 0.2 + 15_000 * 5) / 1e6
    report = floor()
    assert (sizes(report.overall), sizes(report.subagents)) == ((1, *[20_000] * 3), (1, *[8000] * 3))
    assert (report.overall.cost_usd, report.subagents.cost_usd) == pytest.approx((main_usd, 8000 * 5.2 / 1e6))
    toll = use_history(lambda history: floor_toll(history.ledger, history.prices, Selection()))
    assert toll == pytest.approx(main_usd / 20_000)


@pytest.mark.parametrize("original_first", [True, False])
def test_resumed_forked_and_distilled_sessions_do_not_distort_it(home, original_first):
    first = response(20_000, id="msg_first")
    original = home.session()

    def big():
        return response(read=300_000, at=LATER)

    if original_first:
        original.add(first)
    home.session().add(first | {"requestSessionId": original.id}, big())
    old_fork = home.session().add(first | {"sessionId": original.id})
    home.session().add(response(0, 0, id="msg_first"), big())
    home.session().add(response(0, 0, id="msg_of_a_session_never_read"), big())
    home.session().add({"type": "system", "subtype": "compact_boundary", "timestamp": LATER}, big())
    floor()
    old_fork.add(big())
    original.add(*[first] * (not original_first), big())
    report = floor()
    assert sizes(report.overall) == (1, *[20_000] * 3)
    assert [session.floor_tokens for session in report.sessions] == [20_000] * 4
    assert report.unmeasured_sessions == 2


def test_a_placeholder_or_a_relays_shared_id_does_not_hide_the_true_floor(home):
    home.session().add(response(0, 0, id="msg_a"), response(30_000, id="msg_a"))
    for size in 10_000, 20_000:
        home.session().add(response(size, id="relay") | {"requestId": None})
    assert sizes(floor().overall) == (3, 10_000, 20_000, 30_000)


def test_a_gap_between_clients_or_versions_is_said_outright(home, capsys):
    home.session(entrypoint="claude-desktop").add(response(118_000))
    home.session(entrypoint="claude-vscode").add(response(81_000))
    for size in 19_000, 20_000, 24_000:
        home.session(cwd="/home/user/blog", entrypoint="cli", version="2.1.99").add(response(size))
        home.session(cwd="/home/user/blog", entrypoint="cli", version="2.1.100").add(response(size * 2, at=LATER))
    report = floor()
    assert report.findings == [
        "On shop, the floor is 118k in the desktop app and 37k less in the editor (sessions: 1 and 1).",
        "On blog, the floor rose from 20k with client 2.1.99 to 40k with 2.1.100 in the terminal.",
    ]
    assert [spread.key for spread in report.by_version] == ["2.1.99", "2.1.100", "2.1.358"]
    assert [(week.key, week.median_tokens) for week in report.by_week] == [
        ("2026-11-30", 24_000),
        ("2026-12-07", 40_000),
    ]
    assert sizes(floor(project="blog", until="2026-12-01").overall) == (3, 19_000, 20_000, 24_000)
    show_floor(report)
    assert "118k in the desktop app and 37k less" in capsys.readouterr().out


def test_the_field_sets_floors(field, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(field))
    expected = json.loads(shared_data("field", "totals.json").read_bytes())["floors"]
    report = floor()
    assert {session.session_id: session.floor_tokens for session in report.sessions} == expected
    assert report.overall.sessions == len(expected) - 1  # One is a fork.


def test_a_zeroed_copy_that_keeps_its_split_of_writes_is_no_request_and_no_floor(home):
    home.session().add(response(0, 0, usage={"cache_creation": {"ephemeral_5m_input_tokens": 2837}}), response())
    assert (home.totals().requests, home.totals().cache_write_tokens, floor().sessions) == (1, 0, [])
