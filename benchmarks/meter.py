"""`usage` and `watch` against ccusage."""

import json
import os
import pty
import threading
import time

import psutil

from benchmarks.harness import CTXTOLL, show_seconds
from tests.support.home import ago, response

SAME_FIELDS = {
    "input_tokens": "inputTokens",
    "output_tokens": "outputTokens",
    "cache_write_tokens": "cacheCreationTokens",
    "cache_read_tokens": "cacheReadTokens",
}


def first_and_repeat(bench, name, folder, must_agree):
    home = bench.home()
    home.env["CLAUDE_CONFIG_DIR"] = f"{folder},{home.claude}"
    session = home.session().add(response())
    peer, first = bench.ccusage(home), bench.ctxtoll(home, "usage", "daily", "--json", first=True)
    repeat = bench.ctxtoll(
        home, "usage", "daily", "--json", before=lambda: session.add(*(response() for _ in range(3)))
    )
    theirs, ours, _ = (json.loads(output)["totals"] for output in bench.race(peer, first, repeat, runs=11))
    if must_agree and any(ours[field] != theirs[their_field] for field, their_field in SAME_FIELDS.items()):
        raise SystemExit(f"The two tools disagree:\n{ours}\n{theirs}")
    bench.compare(f"First `usage`, {name}", first, peer, "ccusage", "2× faster")
    bench.compare(f"Repeat `usage`, {name}", repeat, peer, "ccusage", "10× faster")
    our_mb, their_mb = first.peak_mb(), peer.peak_mb()
    bench.report(f"Memory of the first, {name}", f"{our_mb:.0f} MB", f"ccusage {their_mb:.0f} MB", target="no more")
    return first.median, our_mb


def idle_watch(bench, seconds=30):
    home = bench.home()
    home.env["CLAUDE_CONFIG_DIR"] = f"{bench.history()},{home.claude}"
    for _ in range(5):
        home.session().add(response(read=100_000, at=ago(60)))
    home.run("usage")
    screen, terminal = pty.openpty()
    watcher = psutil.Popen(
        [CTXTOLL, "watch"], env=home.env | {"TERM": "xterm"}, stdin=terminal, stdout=terminal, stderr=terminal
    )

    def drain():
        while os.read(screen, 65536):
            pass

    threading.Thread(target=drain, daemon=True).start()
    time.sleep(3)
    before = sum(watcher.cpu_times()[:2])
    time.sleep(seconds)
    share = (sum(watcher.cpu_times()[:2]) - before) / seconds
    os.write(screen, b"q")
    watcher.wait()
    bench.report("`watch`, idle, 1 GB", f"{share:.2%} of a core", target="under 1%")


def run(bench):
    seconds, megabytes = first_and_repeat(bench, "1 GB", bench.history(), must_agree=True)
    if folder := bench.field():
        # ccusage does not count the requests that older clients record only as progress.
        first_and_repeat(bench, "field set", folder, must_agree=False)
    idle_watch(bench)
    if bench.large:
        tenfold = bench.ctxtoll(bench.home(bench.history(10)), "usage", "daily", "--json", first=True)
        bench.race(tenfold, runs=3)
        large_mb = tenfold.peak_mb()
        growth = f"{tenfold.median / seconds:.1f}× the time, {large_mb / megabytes:.1f}× the memory of 1 GB"
        bench.report(
            "First `usage`, 10 GB", f"{show_seconds(tenfold.median)}, {large_mb:.0f} MB", "", growth, "linear, flat"
        )
