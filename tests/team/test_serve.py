"""`serve --database`: telemetry into the team database, and the dashboard on it."""

import json
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

from ctxtoll.reports.hidden import hidden_report
from tests.support.browser import dashboard
from tests.support.client_sessions import wait_until
from tests.support.home import response
from tests.support.otlp import Server, as_json, as_protobuf, cost_state, event, event_of, free_port, hear
from tests.support.postgres import query
from tests.team.machines import assert_same_reports, on_team, push

TOKEN = "a-long-random-text"
SIGNED = {"Authorization": f"Bearer {TOKEN}"}


@contextmanager
def serving(home, url):
    with home.start("serve", "--database", url, "--port", 0, env={"CTXTOLL_TOKEN": TOKEN}, encoding="utf-8") as process:
        try:
            address = urlsplit(process.stdout.readline().split()[-1])
            server = Server(process, address.port)
            server.key = address.fragment.removeprefix("key=")
            yield server
        finally:
            process.kill()
        errors = process.stderr.read()
        assert "Traceback" not in errors
        assert urlsplit(url).password not in errors


def senders(url, by):
    return {group.key: sum(row.requests for row in group.rows) for group in on_team(url, hidden_report, by).groups}


def test_off_loopback_it_needs_a_token_and_a_database(home, team):
    elsewhere = "--host", "0.0.0.0", "--port", 0
    refusal = home.run("serve", "--database", team.url, *elsewhere, env={"CTXTOLL_TOKEN": " "}, status=1)
    assert "needs a token" in refusal.stderr
    assert "need --database" in home.run("serve", *elsewhere, status=2).stderr


def test_a_teams_server_is_not_taken_for_the_users_own(home, team):
    with dashboard(home, "--database", team.url, "--port", port := free_port()):
        assert "Choose another" in home.run("serve", "--port", port, status=1).stderr
    assert "Choose --demo or" in home.run("serve", "--demo", "--database", team.url, status=2).stderr


def test_telemetry_needs_the_token_counts_once_and_is_filed_under_its_sender(home, team):
    batch, named = as_json(event("sdk"), event("auto_mode")), {"ctxtoll-member": "ben", "ctxtoll-machine": "runner"}
    with serving(home, team.member("lead", lead=True)) as server:
        assert server.post(batch)[0] == server.post(batch, headers={"Authorization": "Bearer wrong"})[0] == 401
        assert senders(team.url, "member") == {}
        assert [server.post(batch, headers=SIGNED | named)[0] for _ in range(2)] == [200, 200]
        assert server.post(as_protobuf(event("sdk")), "application/x-protobuf", headers=SIGNED)[0] == 200
    assert senders(team.url, "member") == {"ben": 2, "lead": 1}
    assert senders(team.url, "machine") == {"runner": 2, "otlp": 1}


@pytest.mark.parametrize("push_first", [True, False])
def test_a_session_that_one_member_pushes_and_another_receives_counts_once(home, team, push_first):
    turns = response(read=900), response(20, requestId=None)
    session = home.session().add(*turns, cost_state(1037, 210, read=900))
    events = [*(event_of(turn, session.id) for turn in turns), event("agent_summary", session.id)]
    ana = team.member("ana")
    if push_first:
        push(home, ana)
    with serving(home, team.member("ci")) as server:
        assert server.post(as_json(*events), headers=SIGNED | {"ctxtoll-member": "ana"})[0] == 200
    push(home, ana)
    assert query(team.url, "SELECT DISTINCT member FROM events") == [("ci",)]
    hear(*events)
    for _ in "before the machine has pushed the same events", "after":
        rows = assert_same_reports(team.url)["hidden by None"]["rows"]
        assert {row["key"]: row["input_tokens"] for row in rows} == {"agent_summary": 1000, "unattributed": 7}
        push(home, ana)


def test_while_the_database_cannot_be_used_senders_are_told_to_try_again(home, team):
    batch = as_json(event("sdk"))
    with serving(home, team.url) as server:
        query(team.url, "UPDATE schema_version SET version = version + 1")
        assert server.post(batch, headers=SIGNED)[0] == 503
        query(team.url, "UPDATE schema_version SET version = version - 1")
        assert server.post(batch, headers=SIGNED)[0] == 200
    assert senders(team.url, "machine") == {"otlp": 1}


def test_the_dashboard_groups_by_member_behind_a_proxy_and_the_token_does_not_open_it(home, team):
    home.session().add(response(read=5000))
    push(home, team.member("ana"))

    def ask(name, secret, method="GET"):
        with server.connect() as connection:
            proxied = {"Host": "spend.example.com", "Origin": "https://spend.example.com"}
            connection.request(method, f"/api/{name}", headers={"Authorization": f"Bearer {secret}", **proxied})
            answer = connection.getresponse()
            return answer.status, json.loads(answer.read())

    with serving(home, team.url) as server:
        assert ask("spend", TOKEN)[0] == 401
        assert ask("setup", server.key)[1]["views"] == ["spend", "floor"]
        stacks = ask("spend", server.key)[1]["stacks"]
        assert (stacks["member"][0]["key"], stacks["machine"][0]["key"]) == ("ana", "laptop")
        assert ask("floor", server.key)[1]["by_member"][0]["median_tokens"] == 5010
        assert ask("sessions", server.key)[0] == ask("audit", server.key, "POST")[0] == 404


def test_a_real_client_without_ctxtoll_reports_with_the_documented_variables(home, team, client):
    with serving(home, team.url) as server:
        client.env |= {
            "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
            "OTEL_LOGS_EXPORTER": "otlp",
            "OTEL_EXPORTER_OTLP_LOGS_PROTOCOL": "http/json",
            "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT": f"http://127.0.0.1:{server.port}/v1/logs",
            "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer {TOKEN},ctxtoll-member=ci,ctxtoll-machine=nightly",
        }
        client.run("Go.")
        wait_until(lambda: senders(team.url, "machine"))
    assert senders(team.url, "machine") == {"nightly": len(client.api.requests)}
    assert senders(team.url, "member").keys() == {"ci"}
    assert on_team(team.url, hidden_report).totals.cost_usd == pytest.approx(client.api.cost_usd)
