"""How soon each view is drawn in Chromium on the 1 GB history, and whether heavy work holds anything up."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.harness import show_seconds
from tests.support.browser import chromium, dashboard, drawn, show
from tests.support.home import response
from tests.support.otlp import as_json, event

RUNS = 7
# From the change of address to the frame after the view, with all its parts, is in the page.
DRAW = """async view => {
  const began = performance.now(), frame = () => new Promise(requestAnimationFrame);
  document.querySelector("main").ariaBusy = true;
  location.hash = "/" + view;
  while (document.querySelector("[aria-busy=true]")) await frame();
  await frame();
  if (document.querySelector("[role=alert]")) throw new Error(document.querySelector("[role=alert]").innerText);
  return (performance.now() - began) / 1000;
}"""


def meanwhile(bench, name, served, page, path, method="GET"):
    """Ask for something heavy, and until it comes keep drawing views and sending telemetry."""

    def timed(*request):
        began = time.perf_counter()
        status, body = served.request(*request)
        if status != 200:
            raise SystemExit(f"{request[0]} gave {status}: {body}")
        return time.perf_counter() - began

    def send():
        waits = []
        while not waits or not heavy.done():
            waits.append(timed("/v1/logs", "POST", as_json(event("agent_summary"))))
            time.sleep(0.02)
        return waits

    with ThreadPoolExecutor() as threads:
        heavy, draws = threads.submit(timed, path, method), []
        sending = threads.submit(send)
        while not draws or not heavy.done():
            draws += [page.evaluate(DRAW, view) for view in ("sessions", "spend")]
    slowest = f"view {show_seconds(max(draws))}, telemetry batch {show_seconds(max(sending.result()))}"
    bench.report(f"Dashboard during {name} ({show_seconds(heavy.result())}): slowest", slowest, target="no stall")


def run(bench):
    home = bench.home()
    home.env["CLAUDE_CONFIG_DIR"] = f"{home.claude},{bench.history()}"
    live = home.session().add(response())
    dearest = home.json("usage", "session")["rows"][0]["key"]
    views = {view: view for view in ("now", "spend", "sessions", "why", "floor", "savings")}
    views["the dearest session"] = f"sessions?id={dearest}"

    with dashboard(home) as served, chromium(home) as browser:
        page = browser.new_page()
        page.goto(served.address)
        drawn(page)
        show(page, "spend")
        meanwhile(bench, "a first `why`", served, page, "/api/why")
        meanwhile(bench, "a first `replay`", served, page, "/api/replay")
        seconds = {name: [] for name in views}
        for _ in range(RUNS):
            for name, view in views.items():
                live.add(response())
                seconds[name].append(page.evaluate(DRAW, view))
        for name, runs in seconds.items():
            median = show_seconds(statistics.median(runs))
            bench.report(f"Dashboard, {name}, 1 GB", median, target="500 ms", runs={"ours": runs})

        # A distilled session is written beside its original, so this one is copied out of the shared history.
        largest = max(bench.history().glob("projects/*/*.jsonl"), key=lambda path: path.stat().st_size)
        copy = home.session()
        copy.path.write_bytes(largest.read_bytes().replace(largest.stem.encode(), copy.id.encode()))
        show(page, "floor")
        name = f"a distillation of {largest.stat().st_size / 1e6:.0f} MB"
        meanwhile(bench, name, served, page, f"/api/distill?session={copy.id}&preview=false", "POST")
