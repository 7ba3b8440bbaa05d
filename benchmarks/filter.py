"""The output filter against a bare interpreter, what it cuts from real logs, and `savings` against paired runs."""

import json
import re
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import Command, show_seconds
from ctxtoll.filter.limits import CLIENT_LIMIT_CHARS
from ctxtoll.install.launch import hook_argv
from scripts.client import EXECUTABLE
from tests.filter.pairs import SCENARIOS, claimed_and_billed
from tests.filter.samples import FAILING_LOGS, PASSING_LOGS, sample

SHAPES = {
    "test log": sample("go-test-fail").output,
    "one line": "ab ",
    "short lines": "ab cd ef\n\ngh ij kl mn op qr st uv\n",
    "errors": "".join(f"a.c:{number}: error: no\n" for number in range(1000)),
    "redraws": "\x1b[32m50%\x1b[0m\r",
    "open escapes": "\x1b[1;\x1b]x",
    "numbers": "".join(f"{number}\n" for number in range(10**9, 10**9 + 100_000)),
}


def hook(home, command, output):
    response = {"stdout": output[:CLIENT_LIMIT_CHARS], "stderr": "", "interrupted": False}
    if len(output) > CLIENT_LIMIT_CHARS:
        with tempfile.NamedTemporaryFile(dir=home.path, delete=False) as saved:
            saved.write(output.encode())
        response["persistedOutputPath"] = saved.name
    payload = {"session_id": "s", "tool_input": {"command": command}, "tool_response": response}
    *start, _, name = hook_argv("filter")
    return Command([*start, str(home.own), name], home.env, stdin=json.dumps(payload).encode())


def hook_times(bench):
    home = bench.home()
    bare = Command([sys.executable, "-I", "-S", "-c", "import json"], home.env)
    log = sample("pytest-fail").output
    cases = [
        ("passing short output through", "ls", "a\nb\n", "1.3×"),
        ("passing a 16 kB file through", "cat test.log", log, "1.3×"),
        ("passing 3 kB through after trying it", "mypy .", sample("mypy-fail").output, "1.3×"),
        ("shortening 30 kB", "pytest -v", (log * 2)[:CLIENT_LIMIT_CHARS], "3×"),
    ]
    hooks = [hook(home, command, output) for _, command, output, _ in cases]
    _, *answers = bench.race(bare, *hooks, runs=41)
    if [bool(answer) for answer in answers] != [False, False, False, True]:
        raise SystemExit("The hook did not do what is being timed.")
    for (name, *_, target), ours in zip(cases, hooks, strict=True):
        bench.compare(f"Filter hook, {name}", ours, bare, "`import json`", f"at most {target}")
    for name, unit in SHAPES.items():
        small, large = (
            hook(home, "go test -v", (unit * (size // len(unit) + 1))[:size] + "x") for size in (10**6, 10**7)
        )
        if not all(bench.race(small, large, runs=1)):
            raise SystemExit(f"The hook did not shorten: {name}")
        growth = f"{large.median / small.median:.1f}× the time of 1 MB"
        bench.report(f"Filter hook, 10 MB of {name}", show_seconds(large.median), "", growth, "linear")


def cuts(bench):
    home = bench.home()
    for kind, names in ("passing", PASSING_LOGS), ("failing", FAILING_LOGS):
        shares, facts, lost = {}, 0, 0
        for name in names:
            found = sample(name)
            result = home.json("filter", "--command", found.command, stdin=found.output)
            shares[name] = 1 - result["chars_after"] / result["chars_before"]
            facts += len(found.facts)
            lost += len(found.lost_from(re.sub(r"\x1b\[[0-9;]*m", "", result["text"])))
        ordered = sorted(shares.values())
        cut = f"median {statistics.median(ordered):.0%} ({ordered[0]:.0%} to {ordered[-1]:.0%})"
        bench.report(
            f"Cut from {len(names)} {kind} logs", cut, "", f"{lost} of {facts} facts lost", "90%, none", shares
        )


def paired_runs(bench):
    for scenario in SCENARIOS:
        claimed, billed = claimed_and_billed(scenario, Path(tempfile.mkdtemp(dir=bench.scratch)))
        name = f"`savings`, {scenario.__name__.replace('_', ' ')}"
        bench.report(name, f"${claimed:.4f}", f"bill ${billed:.4f}", f"{claimed / billed - 1:+.1%}", "within 10%")


def run(bench):
    hook_times(bench)
    cuts(bench)
    if EXECUTABLE.exists():
        paired_runs(bench)
