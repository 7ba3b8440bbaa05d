"""What the pinned client spends, as the fake API billed it, against what ctxtoll finds."""

import json

import pytest

from ctxtoll.files.server import is_running
from ctxtoll.ingest.history import use_history
from ctxtoll.install.installer import disable, enable
from ctxtoll.reports.floor import floor_report
from ctxtoll.reports.query import Query
from tests.support.client import scratch_client
from tests.support.client_sessions import wait_until
from tests.support.fake_api import Reply, call
from tests.support.otlp import free_port, hidden, requests_by_source

DELEGATE = [call("Agent", description="Look", prompt="Look around."), "Started.", "All finished."]


@pytest.fixture
def telemetry(client):
    port = free_port()
    enable("telemetry", {"port": port})
    client.env["OTEL_LOGS_EXPORT_INTERVAL"] = "200"
    yield port
    disable("telemetry")
    wait_until(lambda: not is_running(port))


def a_busy_terminal_session(client):
    """A title, a subagent, a side question and a compaction."""
    client.api.play(main=DELEGATE, side=lambda _: '{"title": "Beside the point"}')
    with client.terminal() as terminal:
        terminal.send("Please have an agent look around this project.")
        terminal.wait_for("All finished.")
        terminal.send("/compact")
        terminal.wait_for("Compacted")
        terminal.send("/exit")
        wait_until(lambda: not list(client.config.glob("sessions/*.json")))
    assert client.api.of("side")


def test_with_no_set_up_the_ledger_equals_what_was_served(client):
    a_busy_terminal_session(client)
    session_id = client.api.last.session_id
    client.api.play()
    fork = client.run("Again.", "--resume", session_id, "--fork-session")["session_id"]
    client.run("And again.", "--resume", session_id)
    client.run("Once more.", "--resume", fork, "--fork-session")
    report = hidden()
    assert (report.sessions.whole, requests_by_source()) == (3, {"compact": 1, "unattributed": None})
    assert report.totals.cost_usd == pytest.approx(client.api.cost_usd)
    unseen = client.api.of("side") + client.api.of("compaction")
    assert report.totals.hidden_usd == pytest.approx(sum(request.cost_usd for request in unseen))
    floors = use_history(lambda history: floor_report(history, Query()))
    assert (floors.overall.sessions, floors.overall.max_tokens) == (1, client.api.of("main")[0].context_tokens)
    assert floors.subagents.max_tokens == client.api.of("subagent")[0].context_tokens


def test_with_telemetry_each_source_is_named_and_the_receiver_starts_by_itself(client, telemetry):
    assert not is_running(telemetry)
    client.run("Leave no transcript.", "--no-session-persistence")
    assert requests_by_source() == {"sdk": 1}
    a_busy_terminal_session(client)
    expected = {"sdk": 1, "compact": 1, "generate_session_title": len(client.api.of("side"))}
    wait_until(lambda: requests_by_source() == expected, 10, requests_by_source)
    assert hidden().totals.cost_usd == pytest.approx(client.api.cost_usd)


def test_the_switches_stop_their_sources_while_subagents_still_work(client, telemetry, tmp_path):
    """The first summary comes after 30 seconds, so a second user, who switches nothing off, runs alongside."""
    client.ctxtoll("hidden", "off", "agent_summary", "title", "prompt_suggestion", "away_summary")
    work = [Reply(call("Bash", command="true"), delay_seconds=3)] * 12 + ["Report from the agent."]
    with scratch_client(tmp_path) as control:
        for user in client, control:
            user.env["CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION"] = "true"
            user.api.play(main=DELEGATE, subagent=work, side=lambda _: '{"title": "Beside the point"}')
        with client.terminal() as switched, control.terminal() as unswitched:
            for terminal in switched, unswitched:
                terminal.send("Please have an agent look around this project.")
            for terminal in switched, unswitched:
                terminal.wait_for("All finished.", 90)
            wait_until(lambda: hidden().sessions.whole == 1)
        for asked in "Write the title", "Reply with ONLY the suggestion", "Write the label":
            assert any(asked in request.text for request in control.api.of("side"))
    assert client.api.of("side") == []
    assert "Report from the agent." in client.api.last.text
    assert (requests_by_source(), hidden().totals.cost_usd) == ({}, pytest.approx(client.api.cost_usd))
    assert {source["state"] for source in json.loads(client.ctxtoll("hidden", "verify", "--json"))["sources"]} == {
        "none seen"
    }
