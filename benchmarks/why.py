"""`why` and `replay` against ccusage's plain report."""

import json

from benchmarks.harness import show_seconds
from tests.support.home import response


def run(bench):
    home = bench.home()
    home.env["CLAUDE_CONFIG_DIR"] = f"{bench.history()},{home.claude}"
    session = home.session().add(response())
    peer = bench.ccusage(home)
    replay, first = (bench.ctxtoll(home, command, "--json", first=True) for command in ("replay", "why"))
    repeat = bench.ctxtoll(home, "why", "--json", before=lambda: session.add(*(response() for _ in range(3))))
    *_, explained = map(json.loads, bench.race(peer, replay, first, repeat, runs=5))
    if abs(sum(row["cost_usd"] for row in explained["rows"]) - explained["totals"]["cost_usd"]) > 0.01:
        raise SystemExit("The rows of `why` do not add up to the total.")
    bench.compare("First `why`, 1 GB", first, peer, "ccusage", "at most 3× as long")
    bench.compare("Repeat `why`, 1 GB", repeat, peer, "ccusage", "3× faster")
    bench.compare("First `replay` of all policies, 1 GB", replay, peer, "ccusage", "at most 10× as long")
    for name, command in ("why", first), ("replay", replay):
        bench.report(f"Memory of the first `{name}`, 1 GB", f"{command.peak_mb():.0f} MB", target="under 300 MB")
        if bench.large:
            tenfold = bench.ctxtoll(bench.home(bench.history(10)), name, "--json", first=True)
            tenfold.run()
            figures = f"{show_seconds(tenfold.median)}, {tenfold.peak_mb():.0f} MB"
            growth = f"{tenfold.median / command.median:.1f}× the time of 1 GB"
            bench.report(f"First `{name}`, 10 GB", figures, "", growth, "linear, flat")
