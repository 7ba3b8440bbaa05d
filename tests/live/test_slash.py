import pytest

from ctxtoll.hooks import slash
from ctxtoll.hooks.slash import toll
from ctxtoll.install.faults import read_faults
from tests.support.fake_api import Reply
from tests.support.home import ago, response


def typed(name, session_id="s1", **fields):
    answer = slash.run({"session_id": session_id, "command_name": name, **fields})
    return answer and answer["reason"]


def test_toll_describes_this_session_however_long_it_has_rested(home):
    session = home.session("s1").add(response(0, 0, read=500_000, at=ago(90_000)))
    session.agent("a").add(response(250_000, 0, at=ago(90_100)))
    home.session("other").add(response(10**6, at=ago(5)))
    text = typed("toll")
    for fact in "Context    500k", "$2.50 (625k input-equivalents); the cache is cold", "$1.10 at", "Subagents  $1.00":
        assert fact in text
    assert "no request yet" in typed("toll", "fresh")


def test_burn_lists_the_machine_in_plain_text(home, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    for project in "shop", "blog":
        home.session(cwd=f"/home/user/{project}").add(response(600_000, 0, at=ago(5)))
    text = typed("burn")
    assert all(part in text for part in ("1.2M/10m", "shop", "blog"))
    assert "\x1b" not in text


def test_other_peoples_commands_are_left_alone(home):
    assert typed("review") is None
    assert typed("burn", command_source="projectSettings") is None
    (home.claude / "commands").mkdir()
    (home.claude / "commands" / "toll.md").write_text("Ring the bell.")
    assert typed("toll") is None


def test_a_failure_is_answered_too_so_that_it_costs_no_request(home, monkeypatch):
    home.configure("billing_day = 99")
    assert "billing_day" in typed("burn")
    monkeypatch.setattr(toll, "answer", lambda *_: 1 / 0)
    assert "ctxtoll doctor" in typed("toll")
    assert "ZeroDivisionError" in read_faults()["slash"]["error"]


def test_the_real_client_makes_no_request_and_keeps_nothing(client):
    client.ctxtoll("enable", "commands")
    client.api.play([Reply("One.", context_tokens=50_000), "Two."])
    with client.conversation() as talk:
        talk.ask("First.")
        assert "Context    50k" in talk.ask("/toll")["result"]
        assert "/10m" in talk.ask("/burn")["result"]
        talk.ask("Second.")
    assert len(client.api.requests) == 2
    sent = client.api.last.raw.decode()
    assert not any(word in sent for word in ("/toll", "/burn", "/10m", "Next turn", "no model request"))


@pytest.mark.parametrize(("command", "shown"), [("/toll", "no request yet"), ("/burn", "Burn 0/10m")])
def test_in_the_terminal(client, command, shown):
    client.ctxtoll("enable", "commands")
    with client.terminal() as terminal:
        terminal.send(command)
        terminal.wait_for(shown)
    assert not client.api.requests
