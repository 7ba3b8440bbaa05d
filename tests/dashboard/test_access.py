import asyncio
import json
import stat
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import quote

import psutil
import pytest

from ctxtoll.install.launch import hook_argv
from ctxtoll.web import pool
from ctxtoll.web.source import ACTIONS, VIEWS, Job, Source
from tests.support.browser import Served, dashboard
from tests.support.client_sessions import wait_until
from tests.support.home import prompt, response
from tests.support.otlp import as_json, event, free_port

JOBS = ["setup", *sorted({job for jobs in VIEWS.values() for job in jobs})]
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs file modes, signals and shell scripts")


@pytest.fixture
def session(home):
    return home.session().add(prompt(), response(), {"type": "ai-title", "aiTitle": "Private plans"})


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def stuck_job(served):
    """The server's only worker, stopped, and a connection that waits for it."""
    served.json("setup")
    (worker,) = psutil.Process(served.process.pid).children()
    worker.suspend()
    connection = HTTPConnection("127.0.0.1", served.port, timeout=120)
    connection.request("GET", "/api/why", headers={"Authorization": f"Bearer {served.key}"})
    for _ in range(3):  # The server takes requests in turn, so the job is in hand once later ones are answered.
        served.request("/")
    return worker, closing(connection)


def transcripts(home):
    return sorted(home.claude.rglob("*.jsonl"))


def test_nothing_is_shown_or_changed_without_the_key_or_for_another_site(home, session):
    with dashboard(home) as served:
        strangers = [
            *((401, {"Authorization": given}) for given in ("", "Bearer ", "Bearer é", f"Bearer {served.key[:-1]}")),
            *((403, {"Host": host}) for host in ("example.com", f"127.0.0.1.example.com:{served.port}", "")),
            *((403, {"Origin": origin}) for origin in ("https://example.com", "null", "http://127.0.0.1:1")),
        ]
        for job in JOBS:
            path, method = f"/api/{job}?session={session.id}&preview=false", "POST" if job in ACTIONS else "GET"
            for status, headers in strangers:
                assert served.request(path, method, **headers)[0] == status, (job, headers)
        assert served.request(f"/api/distill?session={session.id}&preview=false")[0] == 405
        assert served.request("/api/key", "POST", Authorization="")[0] == 401
        assert served.request("/", Host="example.com")[0] == 403
        assert served.request("/%2e%2e/access.py")[0] == 404
        assert transcripts(home) == [session.path]
        own = {"Host": "localhost:9", "Origin": "http://localhost:9"}  # As through an SSH tunnel.
        assert b"Private plans" in served.request("/api/sessions", **own)[1]
        with urllib.request.urlopen(served.origin) as page:
            assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
        (listening,) = [one for one in psutil.Process(served.process.pid).net_connections() if one.status == "LISTEN"]
        assert listening.laddr.ip == "127.0.0.1"


def test_actions_take_a_whole_id_and_no_path_name_or_prefix(home, session):
    with dashboard(home) as served:
        for given in str(session.path), session.path.name, f"../{session.id}", session.id[:8], "Private plans", "":
            for action in ACTIONS:
                status, body = served.request(f"/api/{action}?preview=false&session={quote(given)}", "POST")
                assert (status, json.loads(body)["message"]) == (400, "No session has this id.")
        assert served.request(f"/api/distill?session={session.id}&path=x", "POST")[0] == 400
        assert served.request(f"/api/distill?session={session.id}&rules=all", "POST")[0] == 400
        assert served.json(f"distill?session={session.id}", "POST")["distillation"]["session_id"] is None
        assert transcripts(home) == [session.path]
        assert "not on this machine" in served.request(f"/api/audit?session={session.id}", "POST")[1].decode()


@posix
def test_each_server_has_a_private_key_of_its_own_and_leaves_nothing_behind(home):
    with dashboard(home) as first:
        (stored,) = [path for path in home.own.rglob("*") if path.is_file() and first.key.encode() in path.read_bytes()]
        assert stat.S_IMODE(stored.stat().st_mode) == 0o600
    assert not stored.exists()
    with dashboard(home, "--port", first.port) as second:
        assert first.request("/api/setup")[0] == 401
        assert second.request("/api/setup")[0] == 200
        workers = psutil.Process(second.process.pid).children()
        second.process.kill()
    assert workers
    wait_until(lambda: all(map(has_ended, workers)))


@posix
def test_open_gives_the_browser_a_ticket_that_works_once(home, visit):
    script, opened = home.path / "browser", home.path / "opened"
    script.write_text(f'#!/bin/sh\necho "$1" > {opened}.tmp; mv {opened}.tmp {opened}\n', encoding="utf-8")
    script.chmod(0o755)
    with dashboard(home, "--open", env={"BROWSER": str(script)}) as served:
        wait_until(opened.exists)
        address = opened.read_text(encoding="utf-8").strip()
        assert served.key not in address
        page = visit(served, address)
        assert "No session is open" in page.inner_text("main")
        assert page.url == f"{served.origin}/#/"
        again = visit(served, address)
        assert "good for one visit" in again.inner_text("main")
        again.faults.clear()
        assert "needs the server's key" in visit(served, served.origin).inner_text("main")


def test_the_receiver_that_telemetry_started_serves_the_dashboard(home, session):
    home.run("enable", "telemetry", "--port", port := free_port())
    receiver = psutil.Popen(hook_argv("receiver"), env=home.env, stdin=subprocess.DEVNULL)
    try:
        wait_until((home.own / f"server-{port}.json").exists)
        said = home.run("serve").stdout
        assert "already serving" in said
        assert Served(said.split()[-1]).json("sessions")["rows"][0]["name"] == "Private plans"
    finally:
        receiver.kill()
        receiver.wait()


@posix
def test_a_stuck_job_holds_up_neither_other_views_nor_the_receiver_and_a_dead_worker_is_replaced(home, session):
    with dashboard(home) as served:
        worker, connection = stuck_job(served)
        try:
            assert served.json("spend")["totals"]["requests"] == 1
            assert served.request("/v1/logs", "POST", as_json(event("compact")))[0] == 200
        finally:
            worker.kill()
        with connection as stuck:
            assert stuck.getresponse().status == 500
        assert served.json("why")["tree"]


@posix
def test_the_server_stops_cleanly_with_a_job_in_hand(home, session):
    with dashboard(home) as served:
        worker, connection = stuck_job(served)
    with connection:
        assert served.process.returncode == 0
    wait_until(lambda: has_ended(worker))


def test_a_protobuf_sender_is_refused_in_protobuf(home):
    with dashboard(home) as served:
        status, body = served.request("/v1/logs", "POST", b"\xff", **{"Content-Type": "application/x-protobuf"})
    assert (status, body[0], body[1]) == (400, 2 << 3 | 2, len(body) - 2)  # Field 2 and its length: the message.


@posix
def test_the_demo_reads_and_leaves_nothing_and_takes_no_telemetry(home, session):
    with dashboard(home, "--demo") as served:
        assert "Private plans" not in str(served.json("sessions"))
        assert served.request("/v1/logs", "POST", as_json(event("compact")))[0] == 405
    assert not home.own.exists()
    assert not list((home.path / "tmp").iterdir())


def test_an_idle_worker_ends(monkeypatch):
    async def ask_once():
        idle_pool = pool.Pool()
        assert (await idle_pool.run(Job(Source(), "setup", {}), lambda: asyncio.sleep(0, False)))[0] == 200
        (worker,) = idle_pool._idle
        await asyncio.to_thread(wait_until, lambda: worker.poll() == 0)

    monkeypatch.setattr(pool, "_IDLE_SECONDS", 0)
    with ThreadPoolExecutor() as threads:  # Playwright may hold this thread's event loop.
        threads.submit(asyncio.run, ask_once()).result()
