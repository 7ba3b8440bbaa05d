import itertools
import json
import random
import shutil
import sys

import pytest

from ctxtoll.core.prices import Rates
from ctxtoll.reports.replay.course import Course, Leg, Lot, Terms
from ctxtoll.reports.replay.plans import FORESIGHT, Plan
from ctxtoll.reports.replay.simulation import Run
from tests.support.data import shared_paths
from tests.support.home import response
from tests.why.talk import OUTPUT, READ, WRITE, WRITE_1H, Talk, explain, replayed, text_of


def test_160_turns_move_28_million_tokens_in_one_session_and_12_in_four(home):
    talk = Talk(home.session(), floor=42_800)
    for _ in range(160):
        talk.type().say("x" * 3722)
    _, policies = replayed()
    assert policies["default"].moved_tokens == pytest.approx(28.6e6, rel=0.01)
    assert policies["split-40"].moved_tokens == pytest.approx(12.3e6, rel=0.01)
    assert policies["split-40"].summaries == 3


def test_the_model_reproduces_expiry_model_switches_and_compactions(home):
    talk = Talk(home.session()).type().loop(9).say().wait(400).type().loop(5)
    talk.model, talk.cached = "claude-sonnet-5-6", 0
    talk.loop(5).compact()
    talk.cached = 10_000
    talk.loop(5)
    report, _ = replayed()
    assert report.recorded_usd == pytest.approx(home.totals().cost_usd)
    assert report.simulated_usd == pytest.approx(report.recorded_usd, rel=1e-3)


def test_the_simulated_cost_is_not_copied_from_the_record(home):
    talk = Talk(home.session()).type().loop(5)
    missed, talk.cached = talk.cached, 0
    talk.say()
    report, _ = replayed()
    assert report.recorded_usd - report.simulated_usd == pytest.approx(missed * (WRITE - READ))


def test_the_other_cache_lifetime_trades_rebuilds_for_dearer_writes(home):
    talk = Talk(home.session()).type().say().wait(600).type().say()
    report, policies = replayed()
    last = talk.cached
    assert policies["cache-5m"].cost_usd == pytest.approx(report.recorded_usd)
    assert policies["cache-1h"].cost_usd == pytest.approx(last * WRITE_1H + 20_007 * READ + 6 * OUTPUT)


def test_distilling_on_a_cold_cache_saves_the_write_of_what_it_removes(home):
    Talk(home.session()).type().call("Read", 60_000, file_path="/a").say().type().say().wait(400).type().say()
    _, policies = replayed()
    assert policies["default"].cost_usd - policies["cold-cache"].cost_usd == pytest.approx(60_000 * WRITE, rel=0.01)


def test_a_warm_edit_is_charged_the_rewrite_of_all_messages(home):
    talk = Talk(home.session()).type().say(text_of(20_000)).type().call("Read", 100_000, file_path="/a")
    distillations = 0
    while not distillations:
        talk.type().say()
        _, policies = replayed()
        distillations = policies["autopilot"].distillations
    loss = policies["autopilot"].cost_usd - policies["default"].cost_usd
    assert loss == pytest.approx(20_200 * (WRITE - READ) - 100_000 * READ, rel=0.03)
    assert policies["autopilot"].worst.saving < 0 <= policies["foresight"].saving


NEEDS = {
    "edited": lambda talk, text: talk.call("Edit", "ok", file_path="/a", old_string="x"),
    "read again": lambda talk, text: talk.call("Read", 10, file_path="/a"),
    "quoted": lambda talk, text: talk.say(f"It says:\n{text.splitlines()[7]}"),
}


@pytest.mark.parametrize("need", NEEDS)
def test_a_removed_result_that_is_needed_later_costs_a_recall(home, need):
    text = text_of(30_000)
    talk = Talk(home.session()).type().call("Read", text, file_path="/a").say().type().say().wait(400).type().say()
    assert replayed()[1]["cold-cache"].recalls == 0
    NEEDS[need](talk.type(), text)
    _, policies = replayed()
    assert policies["cold-cache"].recalls == 1
    assert policies["cold-cache"].saving < 0


def test_compaction_pays_for_its_summary_and_its_recalls(home):
    Talk(home.session()).type().call("Read", 150_000, file_path="/a").say()
    _, policies = replayed()
    assert (policies["compact-200k"].summaries, policies["compact-300k"].summaries) == (1, 0)
    assert policies["compact-200k"].cost_usd - policies["default"].cost_usd > 7000 * OUTPUT + 15_000 * WRITE
    Talk(home.session()).type().call("Read", 150_000, file_path="/b").say().type().call("Edit", "ok", file_path="/b")
    assert replayed()[1]["compact-200k"].recalls == 1


def test_the_default_compacts_as_the_client_ships_and_keeps_a_manual_compaction(home):
    long = Talk(home.session()).type().loop(5, 100_000).say().transcript
    assert replayed(long.id)[1]["default"].summaries == 1
    for trigger, summaries in ("auto", 0), ("manual", 1):
        session = Talk(home.session()).type().loop(3).compact(trigger=trigger).loop(3).transcript
        assert replayed(session.id)[1]["default"].summaries == summaries


def test_a_lower_floor_and_the_filter_save_on_every_request(home):
    log = "".join(f"tests/test_a.py::test_{number} PASSED\n" for number in range(600)) + "=== 600 passed in 1.20s ==="
    Talk(home.session()).type().call("Bash", log, command="pytest -v").loop(10, 100)
    _, policies = replayed()
    default_usd = policies["default"].cost_usd
    assert default_usd - policies["lower-floor"].cost_usd == pytest.approx(5000 * (WRITE + 10 * READ))
    assert default_usd - policies["filter"].cost_usd == pytest.approx(len(log) / 2.2 * (WRITE + 9 * READ), rel=0.05)


def test_best_beats_each_policy_and_foresight_bounds_best(home):
    Talk(home.session(), hour=True).type().loop(130).say().wait(4000).type().loop(40)
    report, policies = replayed()
    costs = [policy.cost_usd for policy in report.policies]
    assert policies["foresight"].cost_usd <= policies["best"].cost_usd < min(costs[:-2])
    assert policies["autopilot"].saving == pytest.approx(1 - policies["autopilot"].cost_usd / costs[0], abs=1e-6)
    screen = home.run("replay").stdout
    assert all(step.command in screen for step in report.best)
    assert "cannot judge" in screen


def test_foresight_finds_the_cheapest_moments():
    rates, chance = Rates(1, 5, 1.25, 2, 0.5), random.Random(5)
    terms = Terms("", False, 300, rates, rates, 10**9)
    for _ in range(15):
        legs = []
        for index in range(8):
            size, idle = chance.randint(1, 9000), chance.choice([1, 1, 1, 900]) if index else 900
            lots = [Lot(index, size, size * chance.random())] * bool(index)
            legs.append(Leg(terms, True, idle, False, False, size + 10, 0, 0, "", 0, lots, [], []))
        course, costs = Course(legs, True, 10, 10, 10**6, []), []
        for chosen in itertools.product([0, 1], repeat=7):
            run = Run(course, Plan(distilling=FORESIGHT))
            run.schedule = frozenset(itertools.compress(range(1, 8), chosen))
            costs.append(run.finish().cost_usd)
        assert Run(course, Plan(distilling=FORESIGHT)).finish().cost_usd == pytest.approx(min(costs))


def test_another_model_reprices_the_policies_only(home):
    Talk(home.session()).type().loop(5)
    own, cheaper = home.json("replay"), home.json("replay", "--model", "claude-sonnet-5-6")
    assert cheaper["policies"][0]["cost_usd"] == pytest.approx(own["policies"][0]["cost_usd"] / 2)
    assert (cheaper["recorded_usd"], cheaper["simulated_usd"]) == (own["recorded_usd"], own["simulated_usd"])
    assert "no price for the model" in home.run("replay", "--model", "nothing", status=1).stderr


def test_a_session_that_cannot_be_replayed_is_left_out_by_name(home):
    whole, broken, headless, unread = (Talk(home.session()).type().loop(3).transcript for _ in range(4))
    unpriced = home.session().add(response(model="claude-next"))
    broken.add(b'{"type":"user","message":{"content":"torn\n', response())
    headless.path.write_bytes(b"".join(headless.path.read_bytes().splitlines(keepends=True)[2:]))
    home.totals()
    unread.path.unlink()
    result = home.run("replay", "--json")
    report = json.loads(result.stdout)
    assert {one["session_id"]: one["reason"] for one in report["left_out"]} == {
        broken.id: "1 broken line",
        headless.id: "its beginning is missing",
        unread.id: "3 requests in no transcript any more",
        unpriced.id: "no price for claude-next",
    }
    assert all(one["session_id"] in result.stderr for one in report["left_out"])
    whole.path.unlink()
    assert home.json("replay", "--model", "claude-opus-5-5")["sessions"] == 2


def test_an_empty_history_says_so(home):
    assert "No session" in home.run("replay").stdout


@pytest.mark.parametrize("folder", shared_paths("client/transcripts/*/*/config"))
def test_the_clients_own_sessions_can_all_be_replayed(monkeypatch, folder):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(folder))
    report, _ = replayed()
    assert report.sessions
    assert not report.left_out


def test_the_field_set(monkeypatch, field):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(field))
    report, policies = replayed()
    assert not report.left_out
    assert report.simulated_usd == pytest.approx(report.recorded_usd, rel=0.03)
    assert policies["autopilot"].saving > policies["cold-cache"].saving > 0
    assert policies["autopilot"].worst.saving > -0.05


def test_faulty_filter_rules_do_not_stop_a_replay(home):
    Talk(home.session()).type().call("Bash", "same line\n" * 900, command="make").say()
    home.configure("")
    (home.own / "filter.toml").write_text("not toml", encoding="utf-8")
    assert {policy["name"]: policy["saving"] for policy in home.json("replay")["policies"]}["filter"] == 0


@pytest.mark.parametrize("can_fork", [sys.platform == "linux", False])
def test_workers_give_the_same_results(home, monkeypatch, can_fork):
    for requests in 3, 50, 8:
        Talk(home.session()).type().loop(requests)
    alone = explain(), replayed()
    shutil.rmtree(home.own)
    home.totals()
    for name, value in ("BYTES_PER_WORKER", 1), ("_CAN_FORK", can_fork), ("_cores", lambda: 2):
        monkeypatch.setattr(f"ctxtoll.ingest.workers.{name}", value)
    assert replayed() == alone[1]
    assert explain() == alone[0]
