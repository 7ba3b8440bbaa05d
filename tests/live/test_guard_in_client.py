import json
import shutil
from collections import Counter

import pytest

from ctxtoll.files.journal_lines import read_journal
from ctxtoll.install.faults import read_faults
from tests.support.client_sessions import wait_until
from tests.support.fake_api import PRICES, Reply, call

AGENTS, REQUESTS, CONTEXT = 12, 40, 300_000
STEP = call("Bash", command="true")


@pytest.fixture(autouse=True)
def installed(client):
    client.ctxtoll("enable", "guard")
    yield
    assert not read_faults()


def agents(number, **options):
    return [call("Agent", description="Work", prompt=f"Job {job}.", **options) for job in range(number)]


def workflow(number):
    jobs = f"Array.from({{length: {number}}}, (_, job) => () => agent(`Job ${{job}}.`))"
    return call("Workflow", script=f'export const meta = {{name: "fan", description: "Fan"}}\nreturn parallel({jobs})')


def play(client, main, agent):
    client.api.play(main, agent, side=lambda request: agent(request) if request.agent_id else None)


def stubborn(request):
    return Reply(STEP if len(request.results) < REQUESTS - 1 else "All done.", context_tokens=CONTEXT)


def requests_by_agent(client):
    return Counter(request.agent_id for request in client.api.requests if request.agent_id)


def actions():
    return Counter(line["action"] for line in read_journal("guard"))


@pytest.mark.parametrize("model", ["claude-opus-5-6", "claude-sonnet-5-6"])
@pytest.mark.parametrize("cached", [True, False])
def test_a_runaway_ends_with_most_of_its_cost_unspent(client, model, cached):
    def cold(request):
        written = {"cache_creation_input_tokens": CONTEXT, "cache_read_input_tokens": 0}
        return stubborn(request) if request.results else Reply(STEP, written)

    play(client, [agents(AGENTS), STEP, "Finished."], stubborn if cached else cold)
    client.run("Go.", "--model", model)
    # Less than the script's whole cost, which also has later writes, output and the main conversation.
    rates = PRICES.find(model).rates()
    unguarded_usd = AGENTS * CONTEXT * ((REQUESTS - 1) * rates.read + (rates.read if cached else rates.write(300)))
    print(f"{model}, cached {cached}: ${client.api.cost_usd:.2f} of ${unguarded_usd:.2f}")
    assert client.api.cost_usd < 0.2 * unguarded_usd
    assert actions() == {"refused": 7, "told": 5, "ended": 5}
    *launches, own_call = client.api.of("main")[2].results
    assert sum("Do not retry" in result for result in launches) == 7
    assert "ctxtoll" not in own_call


def test_agents_that_listen_keep_their_work(client):
    def obedient(request):
        return f"Findings of {request.agent_id}." if "final report" in request.text else stubborn(request)

    play(client, [agents(5, run_in_background=False)], obedient)
    client.run("Go.")
    assert actions() == {"told": 5}
    assert all(f"Findings of {agent}." in client.api.last.text for agent in requests_by_agent(client))
    assert "told the running agents" not in client.api.last.text


def test_nested_agents_count_with_their_parents(client):
    play(client, [agents(3)], lambda request: None if request.results else agents(3))
    client.run("Go.")
    assert len(requests_by_agent(client)) == 8


def test_a_workflow_gets_no_more_agents_than_the_first_limit(client):
    play(client, [workflow(AGENTS)], lambda _: "Report.")
    client.run("Go.")
    assert (len(requests_by_agent(client)), actions()) == (8, {"refused": 4})
    assert "Do not retry" in client.api.last.text


@pytest.mark.parametrize(("with_mod", "spent_share"), [(True, 0.2), (False, 0.3)])
def test_a_runaway_workflow_is_stopped_however_few_agents_the_client_runs_at_once(client, with_mod, spent_share):
    if not with_mod:
        shutil.rmtree(client.config / "skills")
    play(client, [workflow(AGENTS)], stubborn)
    client.run("Go.")
    print(f"With the mod: {with_mod}, ${client.api.cost_usd:.2f}")
    assert requests_by_agent(client).total() < spent_share * AGENTS * REQUESTS
    assert actions()["ended"] == len(requests_by_agent(client))


@pytest.mark.parametrize(
    ("launch", "key"),
    [
        (agents(2), "1"),
        (agents(2, run_in_background=False), "1"),
        (workflow(2), "2"),
    ],
    ids=["background", "foreground", "workflow"],
)
def test_consent_in_the_terminal_lifts_the_limits(client, home, launch, key):
    home.configure("[guard]\nask_agents = 1")
    play(client, [launch, "Launched."], lambda request: "Report." if request.results else STEP)
    with client.terminal() as terminal:
        terminal.send("Go.")
        terminal.wait_for("lifts the session's limits")
        assert len(requests_by_agent(client)) <= 1
        # A new dialog ignores keys for a moment.
        wait_until(lambda: actions()["consent"] or terminal.press(key), describe=terminal.screen)
        wait_until(lambda: len(requests_by_agent(client)) == 2, describe=terminal.screen)
    assert [row["state"] for row in json.loads(client.ctxtoll("guard", "status", "--json"))["sessions"]] == ["lifted"]


def test_the_user_is_told_and_can_go_on_typing(client):
    play(client, [agents(5)], stubborn)
    with client.terminal() as terminal:
        terminal.send("Go.")
        terminal.wait_for("told the running agents to report")
        wait_until(lambda: actions()["ended"] == 5)
        terminal.send("And now?")
        wait_until(lambda: "And now?" in client.api.last.text)
    assert "told the running agents" not in client.api.last.text
