"""The arithmetic, on Opus 5.6: a million tokens cost $0.20 to read, $5 to write for five minutes, $20 to output."""

import json
from datetime import UTC, datetime

import pytest

from ctxtoll.files import journal
from ctxtoll.ingest.history import use_history
from ctxtoll.reports.query import Query
from ctxtoll.reports.savings import savings
from tests.support.home import response

READ, WRITE, OUTPUT = 0.2e-6, 5e-6, 20e-6
START_SECONDS = int(datetime(2026, 12, 1, 12, tzinfo=UTC).timestamp())
DAY = 86_400


class Talk:
    """A conversation whose requests read what the last one cached, unless told otherwise."""

    def __init__(self, transcript, second=0):
        self.transcript, self.id, self.second, self.context = transcript, transcript.id, second, 0

    def ask(self, *contexts, read=None, after=10, **fields):
        for context in contexts:
            self.second += after
            hit = self.context if read is None else read
            at = datetime.fromtimestamp(START_SECONDS + self.second, UTC).isoformat()
            self.transcript.add(response(0, 100, context - hit, hit, at=at, **fields))
            self.context = context
        return self


@pytest.fixture
def did(monkeypatch):
    def record(talk, kind, before=0, after=0, session_id=None, agent_id="", **details):
        monkeypatch.setattr(journal, "now_ms", lambda: (START_SECONDS + talk.second + 1) * 1000)
        if kind == "filter":
            details = {"chars_before": round(before * 2.2), "chars_after": round(after * 2.2), "rule": "jest"} | details
            before = after = 0
        journal.record(kind, talk.id if session_id is None else session_id, agent_id, before, after, **details)

    return record


@pytest.fixture
def talk(home):
    return Talk(home.session()).ask(20_000)


def report(**query):
    return use_history(lambda history: savings(history, Query(**query)))


def net(**query):
    return {row.key: row.net_usd and pytest.approx(row.net_usd) for row in report(**query).rows}


def test_filtered_tokens_are_written_once_then_read_and_written_again_when_cold(talk, did):
    did(talk, "filter", 5500, 500)
    talk.ask(21_000, 22_000, 23_000).ask(24_000, read=0, after=900)
    assert net() == {"filter": 5000 * (2 * WRITE + 2 * READ)}
    assert (report().totals.removed_tokens, report().totals.avoided_tokens) == (5000, 20_000)


def test_a_compaction_ends_the_saving(talk, did):
    did(talk, "filter", 5500, 500)
    talk.ask(21_000, 90_000).ask(25_000, read=15_000).ask(26_000)
    assert net() == {"filter": 5000 * (WRITE + READ)}


def test_a_subagents_saving_counts_only_its_own_requests(talk, did):
    agent = Talk(talk.transcript.agent("a1")).ask(9000)
    did(agent, "filter", 5500, 500, agent_id="a1")
    agent.ask(10_000)
    talk.ask(21_000, 22_000)
    assert net() == {"filter": 5000 * WRITE}


def test_a_result_longer_than_the_clients_preview_is_a_loss(home, talk, did):
    did(talk, "filter", 1000, 3000)
    talk.ask(24_000)
    assert net() == {"filter": -2000 * WRITE}
    assert "Lost $0.01" in home.run("savings").stdout


def test_a_recall_costs_its_request_and_its_text_and_names_the_rule(home, talk, did):
    for number in range(3):
        did(talk, "filter", 5500, 500, entries=[f"e{number}"])
        talk.ask(talk.context + 600)
        did(talk, "recall", 0, 5500, entries=[f"e{number}"])
        talk.ask(talk.context + 5600)
        if not number:
            assert net() == {"filter": 5000 * WRITE - (20_600 * READ + 100 * OUTPUT + 5600 * WRITE)}
            assert report().often_recalled == []
    assert report().often_recalled == ["jest"]
    assert "rule jest cuts keeps being recalled" in home.run("savings").stdout


def test_a_recall_at_the_users_terminal_is_free(talk, did):
    did(talk, "filter", 5500, 500, entries=["e"])
    did(talk, "recall", 0, 5500, session_id="", entries=["e"])
    talk.ask(21_000)
    assert net() == {"filter": 5000 * WRITE}


@pytest.mark.parametrize(("reason", "key"), [("break-even", "autopilot"), ("distill", "distill")])
def test_an_edit_pays_for_its_rewrite_and_no_token_counts_twice(talk, did, reason, key):
    did(talk, "filter", 5500, 500)
    talk.ask(100_000)
    did(talk, "autopilot", 101_000, 41_000, reason=reason)
    talk.ask(41_000, read=15_000).ask(42_000)
    assert net() == {"filter": 5000 * (WRITE + 2 * READ), key: 60_000 * 2 * READ - 25_000 * (WRITE - READ)}


@pytest.mark.parametrize(
    ("pause", "saved"), [(900, 60_000 * WRITE), (10, 60_000 * READ - 25_000 * (WRITE - READ))], ids=["cold", "warm"]
)
def test_a_distilled_copy_is_judged_by_its_sources_cache(home, talk, did, pause, saved):
    talk.ask(100_000)
    copy = Talk(home.session(), talk.second)
    did(copy, "distill", 100_000, 40_000, source_id=talk.id)
    assert net() == {"distill": 0}
    copy.ask(41_000, read=15_000, after=pause)
    assert net() == {"distill": saved}


def test_nothing_is_claimed_for_a_context_that_the_client_would_have_compacted(talk, did):
    talk.ask(360_000)
    did(talk, "autopilot", 360_000, 60_000)
    talk.ask(60_000, read=0, after=900).ask(70_000, 71_000)
    assert net() == {"autopilot": 300_000 * (WRITE + READ) - 50_000 * READ}


def test_a_floor_fix_counts_in_sessions_of_its_project_begun_while_it_held(home, talk, did):
    did(talk, "floor", 20_000, 16_000, name="skills", project="/home/user/shop")
    talk.ask(21_000)
    later = Talk(home.session(), 100).ask(16_000, 17_000)
    Talk(home.session(cwd="/home/user/other"), 100).ask(20_000)
    did(later, "floor", name="skills", undone=True)
    Talk(home.session(), 200).ask(20_000)
    assert net() == {"floor": 4000 * (WRITE + READ)}


def test_what_cannot_be_known_has_no_figure(home, talk, did):
    did(talk, "guard", name="agents", action="refused")
    did(talk, "guard", action="consent")
    did(talk, "hidden", name="titles")
    did(talk, "floor", name="skills")
    did(talk, "filter", 5500, 500)
    talk.ask(21_000, model="claude-unheard-9")
    document = home.json("savings")
    assert [(row["key"], row["events"], row["net_usd"]) for row in document["rows"]] == [
        (key, 1, None) for key in ("filter", "floor", "hidden", "guard")
    ]
    assert document["unpriced_models"] == ["claude-unheard-9"]
    assert document["share"] is None


def test_periods_and_projects_add_up(talk, did):
    did(talk, "filter", 5500, 500)
    talk.ask(21_000, 22_000).ask(23_000, read=0, after=DAY)
    assert net(until="2026-12-01") == {"filter": 5000 * (WRITE + READ)}
    assert net(since="2026-12-02", project="shop") == {"filter": 5000 * WRITE}
    assert net(project="elsewhere") == {}


@pytest.mark.parametrize("field", ["at_ms", "tokens_before", "chars_before"])
@pytest.mark.parametrize("number", [-1, 10**400])
def test_an_impossible_number_in_the_journal_is_passed_over(talk, field, number):
    for kind in "floor", "filter":
        with open(journal.journal_path(), "a", encoding="utf-8") as file:
            print(json.dumps({"at_ms": 1, "kind": kind, "session_id": talk.id, field: number}), file=file)
    assert net() == {}


def test_a_damaged_journal_loses_only_its_damaged_lines(home, talk, did):
    assert "removed nothing" in home.run("savings").stdout
    (home.own / "journal.jsonl").write_bytes(b'{"kind":"filter","at_ms":"x"}\n\xff[\n{"kind":"fil')
    did(talk, "filter", 5500, 500)
    talk.ask(21_000)
    assert net() == {"filter": 5000 * WRITE}
