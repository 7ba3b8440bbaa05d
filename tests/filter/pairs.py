"""Runs of the real client with and without a feature: what `savings` claims, and the difference in the API's bill."""

import json
import re

from tests.filter.samples import sample, stand_in
from tests.support.client import scratch_client
from tests.support.fake_api import call

LOGS = "pytest-pass", "jest-fail", "go-test-pass", "npm-install-pass", "cargo-test-fail", "make-pass"


def _runs(client, names):
    return [call("Bash", command=stand_in(client.cwd, name)) for name in names]


def _chatter(rounds):
    return [call("Bash", command=f"echo {number}") for number in range(rounds)]


def _reads(client, rounds):
    for number in range(rounds):
        (client.cwd / f"{number}.txt").write_text(sample("pytest-pass").output + str(number), encoding="utf-8")
    return [call("Read", file_path=str(client.cwd / f"{number}.txt")) for number in range(rounds)]


def _recall(request):
    return call("Bash", command=re.findall(r"ctxtoll recall \w+", request.results[-1])[-1])


def filtering(client, on):
    if on:
        client.ctxtoll("enable", "filter")
    client.api.play(main=[*_runs(client, LOGS), *_chatter(10)])
    client.run("Go.")


def filtering_a_subagent_on_the_hour_cache(client, on):
    client.subscribe()
    if on:
        client.ctxtoll("enable", "filter")
    main = [*_runs(client, LOGS[:2]), call("Agent", description="tests", prompt="Run them.")]
    client.api.play(main=main, subagent=[*_runs(client, LOGS[2:]), *_chatter(3)])
    client.run("Go.")


def filtering_across_a_pause_and_a_compaction(client, on):
    if on:
        client.ctxtoll("enable", "filter")
    client.api.play(main=[*_runs(client, LOGS), *_reads(client, 3), "Done.", *_chatter(3), "Done.", *_chatter(15)])
    with client.conversation() as talk:
        talk.ask("Go.")
        client.api.advance(301)
        for prompt in "More.", "/compact", "More.":
            talk.ask(prompt)


def filtering_and_recalling_it_all(client, on):
    if on:
        client.ctxtoll("enable", "filter")
    script = [step for run in _runs(client, LOGS[::2]) for step in [run, *[_recall] * on]]
    client.api.play(main=[*script, *_chatter(5)])
    client.run("Go.")


def _distilling(client, on, pause_seconds, rounds):
    client.api.play(main=[*_reads(client, 12), "Read.", "Yes.", "Yes.", *_chatter(rounds)])
    with client.conversation() as talk:
        session_id = [talk.ask(prompt) for prompt in ("Go.", "Sure?", "Really?")][-1]["session_id"]
    client.age(pause_seconds)
    if on:
        session_id = json.loads(client.ctxtoll("distill", session_id, "--json"))["session_id"]
    client.run("More.", "--resume", session_id)


def distilling_a_warm_session(client, on):
    _distilling(client, on, 0, 20)


def distilling_a_cold_session(client, on):
    _distilling(client, on, 600, 5)


def autopilot_and_filter(client, on):
    for feature in ["autopilot", "filter"] * on:
        client.ctxtoll("enable", feature)
    client.api.play(main=[*_runs(client, LOGS[:1]), *_reads(client, 25), *_chatter(20)])
    client.run("Go.")


SCENARIOS = [
    filtering,
    filtering_a_subagent_on_the_hour_cache,
    filtering_across_a_pause_and_a_compaction,
    filtering_and_recalling_it_all,
    distilling_a_warm_session,
    distilling_a_cold_session,
    autopilot_and_filter,
]


def claimed_and_billed(scenario, folder):
    with scratch_client(folder / "a") as client:
        scenario(client, on=False)
        without_usd = client.api.cost_usd
    with scratch_client(folder / "b") as client:
        scenario(client, on=True)
        return json.loads(client.ctxtoll("savings", "--json"))["totals"]["net_usd"], without_usd - client.api.cost_usd
