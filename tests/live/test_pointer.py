import os
import sqlite3
from contextlib import closing

import pytest

from ctxtoll.core.units import DAY_MS, now_ms
from ctxtoll.files.lock import Lock
from ctxtoll.files.paths import own_path
from ctxtoll.files.state import read_state, state_path, write_state
from ctxtoll.hooks import guard, pointer, update
from ctxtoll.install import launch
from ctxtoll.install.faults import read_faults
from ctxtoll.live.statusline import status_line
from ctxtoll.store.ledger import ledger_path
from tests.support.client_sessions import wait_until
from tests.support.fake_api import call
from tests.support.home import ago, response
from tests.support.hooks import status_payload, tool_payload


@pytest.fixture
def started(monkeypatch):
    names = []
    monkeypatch.setattr(launch, "start_in_background", names.append)
    monkeypatch.setattr(os, "nice", lambda _: 0, raising=False)
    return names


def submit(session_id, text="Go on."):
    return pointer.run({"session_id": session_id, "hook_event_name": "UserPromptSubmit", "prompt": text})


def test_only_typing_moves_the_pointer(started, monkeypatch):
    assert submit("first") is None
    submit("second", "<task-notification>\n<task-id>1</task-id>")
    pointer.run({"session_id": "second", "hook_event_name": "Stop"})
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ATTENDED", "0")
    submit("a script")
    assert read_state("pointer")["session_id"] == "first"
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ATTENDED", "1")
    submit("second", "What is a <task-notification>?")
    assert read_state("pointer")["session_id"] == "second"


def test_after_clear_it_follows_the_window_to_its_new_session(client):
    client.ctxtoll("enable", "pointer")
    with client.terminal() as terminal:
        terminal.send("First.")
        terminal.wait_for("Done.")
        assert read_state("pointer")["session_id"] == client.api.last.session_id
        terminal.send("/clear")
        wait_until(lambda: read_state("pointer")["session_id"] != client.api.last.session_id)


def test_updates_do_not_pile_up(home, started):
    with Lock(own_path("update-next.lock"), 0):
        update.run({})
    assert not os.path.exists(ledger_path())


def test_updates_are_rationed_but_an_ending_session_gets_one(started):
    for _ in range(3):
        submit("s1")
    assert started == ["update"]
    pointer.run({"session_id": "s1", "hook_event_name": "SessionEnd"})
    assert len(started) == 2


def test_the_update_prunes_old_state_only(home, started):
    guard.run(tool_payload(home.session("old").add(response(at=ago(1)))))
    home.session("old").path.unlink()
    write_state("line-new", {"turns": 1})
    for name in "burn-old.json", "burn-old.lock", "burn.lock":
        os.utime(state_path(name), (0, 0))
    update.run({})
    assert not list(home.own.glob("state/burn-old*"))
    assert read_state("line-new")
    assert os.path.exists(state_path("burn.lock"))


def test_a_budget_warns_once_and_again_when_it_is_passed(home, started):
    home.configure("[budget]\nday_usd = 10")
    session = home.session().add(response(2_250_000, 0, at=ago(0)))
    update.run({})
    assert list(news := submit("s1")) == ["systemMessage"]
    assert "$9.00 of $10.00 (90%), forecast $" in news["systemMessage"]
    session.add(response(1000, 0, at=ago(0)))
    update.run({})
    assert submit("s1") is None
    assert "budget 90%" in status_line(status_payload(), now_ms())
    assert "budget" not in status_line(status_payload(), now_ms() + DAY_MS)
    session.add(response(500_000, 0, at=ago(0)))
    update.run({})
    assert "(110%)" in submit("s1")["systemMessage"]


def test_with_the_real_client_history_is_saved_unasked_and_the_model_sees_nothing(client, home):
    def saved_requests():
        with closing(sqlite3.connect(ledger_path())) as ledger:
            return ledger.execute("SELECT count(*) FROM requests").fetchone()[0]

    home.configure("[budget]\nday_usd = 0.01")
    home.session().add(response(50_000, at=ago(0)))
    client.ctxtoll("install")
    launch.start_in_background("update")
    wait_until(lambda: read_state("budget").get("warnings"))
    client.api.play([call("Bash", command="true"), "Finished."])
    result = client.run("Go.", "--model", "claude-opus-5-6")
    session_id = result["session_id"]
    assert result["result"] == "Finished."
    assert read_state("budget-told")
    assert not any(words in client.api.last.text for words in ("ctxtoll:", "Today's budget", "hook success"))
    assert read_state("pointer")["session_id"] == session_id
    assert read_state(f"window-{session_id}") == {"model": "claude-opus-5-6", "window_tokens": 1_000_000}
    wait_until(lambda: saved_requests() == 3)
    client.transcript(session_id).unlink()
    assert home.totals().requests == 3
    assert not read_faults()
