"""Scripted sessions in the real client, with autopilot and without, against the API that bills as the cache does."""

import json
import re
import statistics
import sys
import tempfile
from dataclasses import dataclass

from benchmarks.harness import Command
from ctxtoll.install.launch import hook_argv
from scripts.client import fetch
from tests.support.client import scratch_client
from tests.support.client_work import Programmer

TARGETS = {10: "at most 5% dearer", 30: "at most 5% dearer", 60: "at most 5% dearer", 150: "25%", 400: "30%"}
COLD_REQUESTS = 125  # About 200k of context.


@dataclass
class Outcome:
    cost_usd: float
    summaries: int
    files: dict
    predicted: float | None


def run(bench):
    if problem := fetch():
        raise SystemExit(problem)
    seeds = range(3 if bench.large else 1)
    for requests, target in TARGETS.items():
        for lifetime in "5m", "1h":
            for seed in seeds:
                compare(bench, f"{requests} requests, {lifetime} cache, seed {seed}", target, requests, lifetime, seed)
    if bench.large:
        compare(bench, "150 requests, 5m cache, in a terminal", TARGETS[150], 150, "5m", 0, in_terminal=True)
    cold_start(bench)
    deciding(bench)


def compare(bench, name, target, *script, in_terminal=False):
    without, ours = (session(bench, on, *script, in_terminal) for on in (False, True))
    if ours.files != without.files:
        raise SystemExit(f"{name}: the files on disk differ.")
    bench.report(
        f"Autopilot: {name}",
        f"${ours.cost_usd:.2f}, {ours.summaries} summaries",
        f"without ${without.cost_usd:.2f}, {without.summaries} summaries",
        f"{1 - ours.cost_usd / without.cost_usd:.1%} saved; replay says {without.predicted:.1%}",
        target,
    )


def session(bench, on, requests, lifetime, seed, in_terminal):
    with scratch_client(tempfile.mkdtemp(dir=bench.scratch)) as client:
        client.settings(promptCacheTtl=lifetime)
        if on:
            client.ctxtoll("enable", "autopilot")
        programmer = Programmer(client, requests, seed)
        with client.terminal() if in_terminal else client.conversation() as running:
            for prompt, last_words in programmer.prompts():
                if in_terminal:
                    running.send(prompt)
                    running.wait_for(last_words, seconds=300)
                else:
                    running.ask(prompt, seconds=300)
        predicted = None if on else replayed(client, "autopilot")["saving"]
        return Outcome(client.api.cost_usd, len(client.api.of("compaction")), programmer.files(), predicted)


def replayed(client, policy):
    policies = json.loads(client.ctxtoll("replay", client.api.last.session_id, "--json"))["policies"]
    return next(each for each in policies if each["name"] == policy)


def cold_start(bench):
    """Autopilot is in its cautious mode, or the session would never have grown so large."""
    first, whole, added_ms = {}, {}, []
    for on in False, True:
        with scratch_client(tempfile.mkdtemp(dir=bench.scratch)) as client:
            if on:
                client.ctxtoll("enable", "autopilot", "--cold-only")
            with client.conversation() as running:
                for prompt, _ in Programmer(client, COLD_REQUESTS).prompts():
                    running.ask(prompt, seconds=300)
            size, session_id = client.api.last.context_tokens, client.api.last.session_id
            client.age(4000)
            client.api.play()
            # Each fork starts from the same history, and the last run is the session's own.
            for fork in [["--fork-session"]] * (4 * on) + [[]]:
                cost_before, log = client.api.cost_usd, client.config / "debug.txt"
                client.api.advance(4000)
                client.run("Go on.", "--resume", session_id, *fork, "--debug-file", log)
                added_ms += map(
                    float, re.findall(r"session.compact without next\(\) in ([\d.]+)ms", log.read_text("utf-8"))
                )
                log.unlink()
            first[on] = client.api.cost_usd - cost_before
            whole[on] = sum(request.cost_usd for request in client.api.requests if request.session_id == session_id)
            if not on:
                predicted = replayed(client, "cold-cache")["saving"]
    name = f"Autopilot: first request of a {size / 1000:.0f}k session taken up cold"
    bench.report(
        name,
        f"${first[True]:.2f}",
        f"without ${first[False]:.2f}",
        f"{1 - first[True] / first[False]:.1%} saved",
        "50%",
    )
    saved = f"{1 - whole[True] / whole[False]:.1%} saved; replay says {predicted:.1%}"
    bench.report("Autopilot: that whole session", f"${whole[True]:.2f}", f"without ${whole[False]:.2f}", saved)
    bench.report(
        "Autopilot: that distillation", f"{statistics.median(added_ms):.0f} ms", target="150 ms", runs=added_ms
    )


def deciding(bench):
    home = bench.home()
    usage = {"model": "claude-opus-5-6", "input_tokens": 3, "output_tokens": 300}
    usage |= {"cache_creation_input_tokens": 2000, "cache_read_input_tokens": 200_000}
    payload = {"session_id": "timed", "version": "2.1.358", "event": "results", "cold_only": False}
    payload |= {
        "window_tokens": 1_000_000,
        "settings": {},
        "variables": {},
        "steps": [{"usage": usage, "sent_ms": 0, "reply_chars": 100}],
        "calls": [["toolu_1", "Read", {"file_path": "/shop/cart.py"}, "total = price * count\n" * 200]],
    }
    *argv, _, name = hook_argv("autopilot")
    ours = Command([*argv, home.own, name], home.env, stdin=json.dumps(payload).encode())
    peer = Command([sys.executable, "-I", "-S", "-c", "import json"], home.env)
    if "due" not in json.loads(bench.race(ours, peer, runs=60)[0]):
        raise SystemExit("The hook gave no decision.")
    bench.compare("Autopilot: deciding, after each tool batch", ours, peer, "`import json`", "1.3× as long")
