"""`distill` against cozempic, and how much of real sessions' context it removes."""

import json
import shutil
import statistics
import subprocess
import sys
from random import Random

from benchmarks.harness import Command, show_seconds
from ctxtoll.demo.text import filler, noise, screenshot
from tests.distill.sessions import respond, use
from tests.support.client import scratch_client
from tests.support.home import NOON, ScratchHome, prompt

SESSION_ID = "73737373-7373-4373-8373-737373737373"
# Megabytes of the file. The client writes each result twice, once for the model and once for its own screen.
MIX = {"read": 28, "screenshot": 22, "log": 9, "edit": 6, "metadata": 4, "talk": 4}


def write_session(folder, scale):
    random, session = Random(73), ScratchHome(folder).session(SESSION_ID)

    def path():
        return f"/home/user/shop/src/module_{random.randrange(200)}.py"

    def unique(kind, chars):
        return f"{noise(random, 6)} {filler(random, kind, chars)}"

    def add(kind):
        if kind == "talk":
            respond(session.add(prompt(unique("talk", 1000))), unique("talk", 5000), read=300_000)
        elif kind == "metadata":
            thought = {"type": "thinking", "thinking": "", "signature": noise(random, 1500)}
            session.add({"type": "progress", "data": {"output": unique("log", 1000)}, "timestamp": NOON})
            respond(session, thought, use("Glob", path(), pattern="*.py"))
        elif kind == "screenshot":
            source = {"type": "base64", "media_type": "image/png", "data": screenshot(random, 150_000)}
            respond(session, use("Read", [{"type": "image", "source": source}], file_path="/tmp/shot.png"))
        elif kind == "edit":
            strings = {"old_string": unique("code", 2000), "new_string": unique("code", 2500)}
            respond(session, use("Edit", "The file has been updated.", file_path=path(), **strings))
        elif kind == "log":
            respond(session, use("Bash", unique("log", 5000), command="pytest -x"))
        else:
            respond(session, use("Read", unique("code", 10_000), file_path=path()))

    written, size = dict.fromkeys(MIX, 0), 0
    while size < sum(MIX.values()) * scale * 1e6:
        add(kind := min(MIX, key=lambda kind: written[kind] / MIX[kind]))
        written[kind] -= size - (size := session.path.stat().st_size)
    shutil.move(session.path, folder / "session.jsonl")


def install_cozempic(folder):
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--target", folder, "cozempic==1.8.39"], check=True)


def fresh_session(bench, scale):
    """A scratch user, the path of their session, and a function that puts both back as they were."""
    home = bench.home()
    source = bench.cached(f"session-{73 * scale}mb", lambda folder: write_session(folder, scale)) / "session.jsonl"
    path = home.session(SESSION_ID).path

    def reset():
        for folder in home.own, path.parent:
            shutil.rmtree(folder, ignore_errors=True)
        path.parent.mkdir(parents=True)
        shutil.copyfile(source, path)

    return home, path, reset


def large_session(bench):
    home, path, reset = fresh_session(bench, 1)
    ours = bench.ctxtoll(home, "distill", path, before=reset)
    peer_home, peer_path, peer_reset = fresh_session(bench, 1)
    quiet = dict.fromkeys(
        ("COZEMPIC_NO_AUTO_UPDATE", "COZEMPIC_NO_TELEMETRY", "COZEMPIC_NO_AUTO_INIT", "COZEMPIC_NO_GLOBAL_INIT"), "1"
    )
    env = peer_home.env | quiet | {"PYTHONPATH": str(bench.cached("cozempic-1.8.39", install_cozempic))}
    treat = [sys.executable, "-m", "cozempic", "treat", peer_path, "-rx", "aggressive", "--execute"]
    peer = Command(treat, env, before=peer_reset, cwd=peer_home.path)
    bench.race(ours, peer)
    bench.compare("`distill`, 73 MB, backup and stash included", ours, peer, "cozempic", "4× faster")
    our_mb = ours.peak_mb()
    bench.report("Its memory", f"{our_mb:.0f} MB", f"cozempic {peer.peak_mb():.0f} MB", target="150 MB")
    (copy,) = set(path.parent.glob("*.jsonl")) - {path}
    sizes = (f"{file.stat().st_size / 1e6:.1f} MB" for file in (copy, peer_path))
    bench.report("Size after", next(sizes), f"cozempic {next(sizes)}", target="7.3 MB")
    if bench.large:
        home, path, reset = fresh_session(bench, 10)
        tenfold = bench.ctxtoll(home, "distill", path, before=reset)
        bench.race(tenfold, runs=2)
        large_mb = tenfold.peak_mb()
        growth = f"{tenfold.median / ours.median:.1f}× the time, {large_mb / our_mb:.1f}× the memory of 73 MB"
        bench.report("`distill`, 730 MB", f"{show_seconds(tenfold.median)}, {large_mb:.0f} MB", "", growth, "linear")


def field_sessions(bench, folder):
    """By ctxtoll's own estimate, and by the size of the request that the real client sends on resuming."""
    estimated, sent = {"deep": [], "basic": []}, []
    with scratch_client(bench.scratch / "client") as client:
        for source in sorted(folder.glob("projects/*/*.jsonl")):
            path = client.config / "projects" / "field" / source.name
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, path)
            reports = {
                rules: json.loads(client.ctxtoll("distill", path, "--rules", rules, "--json")) for rules in estimated
            }
            if reports["deep"]["tokens_before"] > 100_000:
                for rules, report in reports.items():
                    estimated[rules].append(1 - report["tokens_after"] / report["tokens_before"])
                model = reports["deep"]["payoff"]["model"]
                before, after = (
                    resumed_tokens(client, one, model) for one in (path.stem, reports["deep"]["session_id"])
                )
                sent.append(1 - after / before)
    name = f"Context removed, median of {len(sent)} field sessions above 100k"
    deep, basic = (statistics.median(savings) for savings in estimated.values())
    bench.report(f"{name}, estimated", f"{deep:.0%} (basic rules {basic:.0%})", target="55%")
    bench.report(f"{name}, as the client sends it", f"{statistics.median(sent):.0%}", target="55%")


def resumed_tokens(client, session_id, model):
    client.env["DISABLE_AUTO_COMPACT"] = "1"
    client.api.requests.clear()
    client.run("Carry on.", "--resume", session_id, "--model", f"{model}[1m]")
    return client.api.last.context_tokens


def run(bench):
    large_session(bench)
    if folder := bench.field():
        field_sessions(bench, folder)
