"""The status line and the hooks, against a bare Python and ccline, and inside the real client."""

import itertools
import json
import statistics
import sys
import time

from benchmarks.harness import NPM_PLATFORM, Command, show_seconds
from scripts.client import EXECUTABLE
from tests.support.client import scratch_client
from tests.support.fake_api import call
from tests.support.home import ago, prompt, response
from tests.support.hooks import status_payload, tool_payload

TRANSCRIPT_BYTES = 73_000_000
CALLS = 100


def long_session(home):
    session, at = home.session(), ago(7200)
    result = [{"type": "tool_result", "tool_use_id": "toolu_1", "content": "a line of some file\n" * 250}]
    while not session.path.exists() or session.path.stat().st_size < TRANSCRIPT_BYTES:
        for _ in range(50):
            session.add(prompt(result, at=at), response(read=400_000, at=at))
    return session


def single_runs(bench):
    home = bench.home()
    home.run("install")
    settings = json.loads((home.claude / "settings.json").read_text(encoding="utf-8"))
    session, numbers = long_session(home), itertools.count(1)
    agents = [session.agent(f"a{number}") for number in range(4)]

    def hook(event, payload, before=None):
        entry = next(group["hooks"][0] for group in settings["hooks"][event] if "matcher" not in group)
        return Command([entry["command"], *entry["args"]], home.env, before, json.dumps(payload).encode())

    def replies(thread):
        return lambda: thread.add(prompt(at=ago(0)), response(read=50_000, at=ago(0), stop_reason="tool_use"))

    def redraw():
        payload = status_payload(session.id, 486_000, requests=next(numbers), transcript_path=str(session.path))
        line.stdin = peer.stdin = json.dumps(payload).encode()

    for agent in agents:
        replies(agent)()
    ccline = bench.npm(f"@cometix/ccline-{NPM_PLATFORM}@1.1.2") / "ccline"
    ccline.chmod(0o755)
    bare, peer = Command([sys.executable, "-I", "-S", "-c", "import json"], home.env), Command([ccline], home.env)
    guard = hook("PreToolUse", tool_payload(session), replies(session))
    line = Command([*guard.argv[:-1], "statusline"], home.env, redraw)
    ours = {
        "Status line, after a reply": line,
        "Guard, a call of the main conversation": guard,
        "Guard, a call of one of four subagents": hook(
            "PreToolUse", tool_payload(session, agent="a0"), replies(agents[0])
        ),
        "Pointer": hook("UserPromptSubmit", {"session_id": session.id, "hook_event_name": "UserPromptSubmit"}),
    }
    ours["Pointer"].run()
    home.run("usage")  # Waits for the background update that this started.
    shown, *_ = bench.race(*ours.values(), bare, runs=101)
    if b"486k" not in shown or (home.own / "state" / "faults.json").exists():
        raise SystemExit("A hook failed, so its time means nothing.")
    for name, command in ours.items():
        bench.compare(f"{name}, 73 MB transcript", command, bare, "`import json`", "at most 1.3× as long")
    bench.race(line, peer, runs=21)
    bench.compare("Status line, 73 MB transcript", line, peer, "ccline", "3× faster")


def whole_session(bench):
    """Also with a hook that only starts Python, to show how much of the cost any Python hook would have."""
    bare = {"type": "command", "command": sys.executable, "args": ["-I", "-S", "-c", "import json"]}
    set_ups = {
        "no hook": lambda client: None,
        "a hook that only starts Python": lambda client: client.settings(hooks={"PreToolUse": [{"hooks": [bare]}]}),
        "ours": lambda client: client.ctxtoll("install"),
    }
    seconds = {name: [] for name in set_ups}
    for _ in range(5):
        for name, set_up in set_ups.items():
            with scratch_client(bench.home().path) as client:
                set_up(client)
                client.api.play([call("Bash", command="true")] * CALLS)
                began = time.perf_counter()
                client.run("Go.", seconds=300)
                seconds[name].append(time.perf_counter() - began)
                client.ctxtoll("usage")
    ours = seconds.pop("ours")
    for name, runs in seconds.items():
        hooked, peer = statistics.median(ours), statistics.median(runs)
        added = f"{(hooked - peer) / CALLS * 1000:+.0f} ms a call"
        title = f"{CALLS} tool calls in the real client, instant API"
        bench.report(
            title, show_seconds(hooked), f"{name} {show_seconds(peer)}", added, runs={"ours": ours, "peer": runs}
        )


def run(bench):
    single_runs(bench)
    if EXECUTABLE.exists():
        whole_session(bench)
