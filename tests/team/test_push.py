"""Pushing: again, from several machines, at once, and with what it leaves behind."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from ctxtoll.reports.floor import floor_report
from ctxtoll.reports.hidden import hidden_report
from ctxtoll.reports.usage import usage
from tests.support.client_sessions import wait_until
from tests.support.home import prompt, response
from tests.support.otlp import cost_state, event, hear
from tests.support.postgres import query
from tests.team.machines import another, assert_same_reports, on_team, push, requests_by

LATER = "2026-12-01T13:00:00.000Z"


def test_only_what_is_new_or_corrected_is_sent(home, team):
    home.session().add(response(), response())
    session = home.session().add(response(id="msg_a", output=5))
    assert push(home, team.url).new_requests == 3
    assert push(home, team.url).sessions == 0
    session.add(response(id="msg_a", output=70), response())
    merged = push(home, team.url)
    assert (merged.sessions, merged.new_requests, merged.corrected_requests) == (1, 1, 1)
    assert assert_same_reports(team.url)["daily"]["totals"]["output_tokens"] == 370
    session.add(cost_state(25, 170))
    hear(event("agent_summary", "another"))
    assert push(home, team.url).sessions == 2
    assert len(assert_same_reports(team.url)["hidden by None"]["rows"]) == 2


@pytest.mark.parametrize("members", [("ana", "ana"), ("ana", "ben")])
@pytest.mark.parametrize("order", [1, -1])
def test_a_copied_session_counts_once_and_the_rest_adds_up(home, team, members, order):
    session = home.session().add(response(read=9000), response(requestId=None), cost_state(30, 200, read=9000))
    copy = another(home, "copy", session)
    session.add(prompt(at=LATER), response(at=LATER))
    home.session().add(response())
    urls = {name: team.member(name) for name in set(members)}
    pushes = [(copy, urls[members[0]], "server"), (home, urls[members[1]], "laptop")][::order]
    assert sum(push(*arguments).new_requests for arguments in pushes) == 4
    assert_same_reports(team.url)
    assert requests_by(team.url, "machine") == ({"server": 2, "laptop": 2} if order == 1 else {"laptop": 4})


@pytest.mark.parametrize("order", [1, -1])
def test_a_fork_on_another_machine_leaves_the_copied_requests_with_the_original(home, team, order):
    first = response(read=9000)
    original, fork = home.session().add(first), home.session().add(first, response(at=LATER))
    for name, transcript in [("one", original), ("two", fork)][::order]:
        push(another(home, name, transcript), team.url, name)
    assert_same_reports(team.url)
    assert [floor.session_id for floor in on_team(team.url, floor_report).sessions if floor.inherited] == [fork.id]


@pytest.mark.parametrize("order", [1, -1])
def test_a_fork_by_another_member_counts_its_marked_copies_once(home, team, order):
    first = response(read=9000)
    original = home.session().add(first, cost_state(10, 100, read=9000))
    fork = home.session().add(first | {"requestSessionId": original.id}, response(at=LATER))
    for name, transcript in [("ana", original), ("ben", fork)][::order]:
        push(another(home, name, transcript), team.member(name))
    assert on_team(team.url, usage, "daily").totals == home.totals()
    assert on_team(team.url, hidden_report).totals.hidden_usd == 0


def test_a_shared_request_stays_with_the_member_who_sent_it_first(home, team):
    ana, ben = team.member("ana"), team.member("ben")
    session = home.session().add(response())
    push(home, ana)
    session.add(response(at=LATER))
    push(another(home, "ben", session), ben)
    assert push(home, ana).new_requests == 0
    assert requests_by(team.url, "member") == {"ana": 1, "ben": 1}


def test_an_older_copy_lowers_no_count(home, team):
    session = home.session().add(response(id="msg_a", output=5))
    early = another(home, "early", session)
    session.add(response(id="msg_a", output=70))
    push(home, team.url)
    assert push(early, team.url, "server").corrected_requests == 0
    assert on_team(team.url, usage, "daily").totals.output_tokens == 70


def test_a_relays_requests_are_known_by_their_input_whichever_a_machine_read_first(home, team):
    one, two = (home.session().add(response(input, id="same", requestId=None)) for input in (10, 20))
    push(another(home, "two", two), team.url, "two")
    push(another(home, "one", one), team.url, "one")
    push(home, team.url)
    assert assert_same_reports(team.url)["daily"]["totals"]["input_tokens"] == 30


@pytest.mark.parametrize("vague", [{"input": 0}, {"input": 10}])
def test_a_request_that_gains_its_counts_or_its_id_is_not_a_second_one(home, team, vague):
    session = home.session().add(response(**vague, id="msg_a", requestId=None))
    early = another(home, "early", session)
    push(home, team.url)
    session.add(response(10, id="msg_a", requestId="req_a" if vague["input"] else None))
    push(home, team.url)
    push(early, team.url, "server")
    assert assert_same_reports(team.url)["daily"]["totals"]["requests"] == 1


def test_a_subagent_that_only_one_machine_has_is_not_hidden_spend(home, team):
    session = home.session().add(response(), cost_state(25, 200))
    session.agent("a1").add(response())
    push(home, team.url)
    push(another(home, "partial", session), team.url, "a-server")
    assert [row.input_tokens for row in on_team(team.url, hidden_report).rows] == [5]


def test_a_lost_ledger_takes_nothing_from_the_team(home, team):
    home.session().add(response())
    push(home, team.url)
    (fresh := another(home, "fresh")).session().add(response())
    push(fresh, team.url)
    assert requests_by(team.url, "machine") == {"laptop": 2}


def test_names_that_postgresql_cannot_hold_stop_no_push(home, team):
    odd = [response(id="a\0b", model="x\0'%s?"), response(id="".join(map(str, range(9000)))), response(id="\\N\t")]
    home.session(cwd="/code/it's 100%?").add(*odd)
    assert push(home, team.url, "caf\udce9").new_requests == 3
    assert on_team(team.url, usage, "daily", project="it's 100%?", machine="caf\udce9").totals.requests == 3


def test_pushes_at_once_with_forks_between_them_give_exact_totals(home, team):
    from ctxtoll.core.prices import PriceTable
    from ctxtoll.store.ledger import _run
    from ctxtoll.team.push import push

    shared = [response() for _ in range(200)]
    common = home.session().add(*(response() for _ in range(200)))
    forks = [home.session().add(*shared[:: (-1) ** number], response()) for number in range(4)]
    machines = [another(home, f"m{number}", common, fork) for number, fork in enumerate(forks)]
    for machine in machines:
        machine.run("usage")

    def send(machine):
        path = str(machine.own / "ledger.sqlite3")
        return _run(path, lambda ledger: push(ledger, PriceTable(), team.url, machine.path.name)).new_requests

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(send, machines)) == 404
    assert on_team(team.url, usage, "daily").totals == home.totals()


def test_a_push_killed_in_mid_transaction_leaves_nothing_and_is_repeated(home, team):
    import psycopg

    home.session().add(response(), response())
    with psycopg.connect(team.url) as blocker:
        blocker.execute("LOCK ctxtoll.quarters")
        with home.start("team", "push", team.url) as process:
            wait_until(lambda: query(team.url, "SELECT 1 FROM pg_locks WHERE NOT granted"))
            process.kill()
    assert query(team.url, "SELECT count(*) FROM requests") == [(0,)]
    assert push(home, team.url).new_requests == 2
    assert_same_reports(team.url)


def test_no_text_title_path_or_branch_leaves_and_the_dry_run_shows_all_that_does(home, team):
    command = {"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "cat private-command"}}
    session = home.session(cwd="/home/private-user/shop", gitBranch="private-branch")
    titles = {"type": "ai-title", "aiTitle": "private-title"}, {"type": "custom-title", "customTitle": "private-name"}
    session.add(prompt("private-text"), response(content=[command]), *titles, cost_state(2000, 200))
    hear(event("agent_summary", session.id, **{"user.email": "private@example.com"}))
    shown = home.run("team", "push", team.url, "--dry-run").stdout
    assert "private" not in shown
    assert query(team.url, "SELECT count(*) FROM pushes") == [(0,)]

    assert "1 new request" in home.run("team", "push", team.url).stdout
    rows = [json.loads(line) for line in shown.splitlines()]
    assert {row["table"] for row in rows} == {"pushes", "lanes", "requests", "openings", "totals", "events"}
    for row in rows:
        [(stored,)] = query(team.url, f"SELECT to_json(r) FROM {row.pop('table')} r")
        assert row.items() <= stored.items()
        assert stored.keys() - row.keys() <= {"member", "machine", "session_id"}
    assert home.json("team", "push", team.url, "--dry-run")["rows"] == []


def test_the_end_of_a_session_pushes_without_holding_up_the_client(home, team, client):
    import psycopg

    assert "[team]" in home.run("enable", "team", status=1).stderr
    home.configure(f'[team]\nurl = "{team.member("ana")}"\nmachine = "desk"')
    home.run("enable", "team")
    with psycopg.connect(team.url) as blocker:
        blocker.execute("LOCK ctxtoll.pushes")
        client.run("Go.")  # It ends though no push can.
    wait_until(lambda: requests_by(team.url, "machine") == {"desk": 1})
    assert on_team(team.url, hidden_report).totals.cost_usd == pytest.approx(client.api.cost_usd)
    assert on_team(team.url, hidden_report).sessions.whole == 1
