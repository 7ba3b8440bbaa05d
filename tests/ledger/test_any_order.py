"""Tangled histories give the same reports in whatever order and pieces their files are read."""

import random
import shutil
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from ctxtoll.ingest.history import use_history
from ctxtoll.reports.floor import floor_report
from ctxtoll.reports.query import Query
from ctxtoll.reports.usage import usage
from ctxtoll.store.sessions import transcript_path
from tests.support.home import prompt, response

START = datetime(2026, 12, 1, 23, tzinfo=UTC)
LATER = "2026-12-02T12:00:00Z"


class Tangle:
    """Sessions, their subagents and forks of forks, with the tokens that each session really paid for."""

    def __init__(self, home, seed):
        self.home, self.random = home, random.Random(seed)
        self.relay = self.random.random() < 0.3
        self.client = self.random.choice(["names the payer", "keeps the old id", "says nothing"])
        self.seconds, self.files, self.talks = 0, {}, {}
        self.requests, self.output = Counter(), Counter()
        for number in range(4):
            self.begin(f"s{9 - number}")
            for _ in range(4):
                self.turn(self.random.choice(list(self.talks)))

    def now(self):
        self.seconds += self.random.randint(1, 200)
        return (START + timedelta(seconds=self.seconds)).isoformat()

    def write(self, transcript, *records):
        self.files[transcript.path] = self.files.get(transcript.path, b"") + b"".join(map(transcript.line, records))

    def begin(self, id):
        parent = self.random.choice([None, *self.talks])
        self.talks[id] = list(self.talks.get(parent, []))
        self.write(self.home.session(id), {"type": "queue-operation", "timestamp": self.now()})
        field = {"names the payer": "requestSessionId", "keeps the old id": "sessionId"}.get(self.client, "ignored")
        self.write(self.home.session(id), *(record | {field: payer} for payer, record in self.talks[id]))
        self.turn(id)

    def response_lines(self, id):
        self.requests[id] += 1
        self.output[id] += (output := self.random.randint(2, 999))
        number = self.requests.total()
        names = {"id": "relay", "requestId": None} if self.relay else {"id": f"m{number}"}
        outputs = [*[1] * self.random.randint(0, 2), output]
        speed = {"speed": self.random.choice(["fast", "standard"])}
        return [
            response(number, count, at=self.now(), usage=speed if count > 1 else None, **names)
            | {"gitBranch": self.random.choice(["main", "fix"]) if len(outputs) < 3 else "main"}
            for count in outputs
        ]

    def turn(self, id):
        session = self.home.session(id)
        records = [prompt("é" * self.random.choice([5, 20_000]), self.now()), *self.response_lines(id)]
        self.talks[id] += [(id, record) for record in records]
        self.write(session, *records)
        if self.random.random() < 0.4:
            agent, lines = f"a{self.seconds}", self.response_lines(id)
            self.write(session.agent(agent), records[-1] | {"requestId": None if self.relay else "replay"}, *lines)
            echo = {"type": "progress", "data": {"agentId": agent, "message": lines[0]}}
            self.write(session, echo | {"timestamp": self.now(), "gitBranch": lines[0]["gitBranch"]})

    def lay_out(self, in_pieces):
        for folder in self.home.claude, self.home.own:
            shutil.rmtree(folder, ignore_errors=True)
        left = dict(self.files)
        while left:
            path = self.random.choice(list(left))
            data = left.pop(path)
            size = self.random.randint(len(data) // 3, 2 * len(data)) if in_pieces else len(data)
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab") as file:
                file.write(data[:size])
            if data[size:]:
                left[path] = data[size:]
            if in_pieces:
                use_history(lambda history: floor_report(history, Query()))
        return use_history(reports)


def reports(history):
    floors = {row.session_id: (row.floor_tokens, row.inherited) for row in floor_report(history, Query()).sessions}
    return {kind: usage(history, Query(), kind).rows for kind in ("session", "daily", "branch")} | {"floor": floors}


@pytest.mark.parametrize("seed", range(12))
def test_reports_ignore_the_order_and_the_pieces_of_reading(home, seed):
    tangle = Tangle(home, seed)
    whole = tangle.lay_out(in_pieces=False)
    assert {row.key: row.requests for row in whole["session"]} == tangle.requests
    assert {row.key: row.output_tokens for row in whole["session"]} == tangle.output
    for kind, rows in tangle.lay_out(in_pieces=True).items():
        assert rows == whole[kind], kind


def test_long_first_prompt_still_says_which_session_began_first(home):
    shared = response(id="shared", at="2026-12-01T12:00:09Z")
    home.session("original").add(prompt("x" * 70_000, at="2026-12-01T12:00:01Z"), shared, response(at=LATER))
    home.session("fork").add(prompt("cut short", at="2026-12-01T12:00:02Z"), shared)
    assert [(row.key, row.requests) for row in use_history(reports)["session"]] == [("original", 2)]


def test_speed_that_only_the_last_line_states_prices_the_response(home):
    home.session().add(response(0, 1, id="m"), response(0, 100, id="m", usage={"speed": "fast"}))
    assert home.totals().cost_usd == pytest.approx(2 * 100 * 20 / 1e6)


def test_client_folder_may_itself_be_called_subagents(home):
    home.session("s").add(response()).agent("a", "workflows/wf_1").add(response())
    home.claude.rename(home.path / "subagents")
    report = home.json("floor", env={"CLAUDE_CONFIG_DIR": str(home.path / "subagents")})
    assert ([row["session_id"] for row in report["sessions"]], report["subagents"]["sessions"]) == (["s"], 1)


def test_fork_that_ends_in_its_parents_lines_is_not_taken_for_the_parents_transcript(home):
    parent = home.session("parent").add(response(id="m"))
    home.totals()
    home.session("fork").add(response(id="m", sessionId="parent"))
    assert use_history(lambda history: transcript_path(history.ledger, "parent")) == str(parent.path)
