"""A builder of sessions whose usage follows from their text, so that a test knows every true size."""

import itertools
import json
from datetime import UTC, datetime

from ctxtoll.ingest.history import use_history
from ctxtoll.ingest.study import tally_sessions
from ctxtoll.reports.query import Query
from ctxtoll.reports.replay.advice import advise
from ctxtoll.reports.replay.report import replay
from ctxtoll.reports.why.causes import why
from ctxtoll.store.spend import Selection
from tests.support.home import prompt, response

# claude-opus-5-6, in dollars per token.
READ, WRITE, WRITE_1H, OUTPUT = 0.2e-6, 5e-6, 8e-6, 20e-6
NOON_SECONDS = 1_796_126_400  # 2026-12-01
_numbers = itertools.count()


def text_of(tokens):
    """Lines that no other text has."""
    lines = (
        f"{next(_numbers):08} is a line of output, and then {next(_numbers):08}\n" for _ in range(tokens // 20 + 1)
    )
    return "".join(lines)[: round(tokens * 2.2)]


class Talk:
    def __init__(self, transcript, floor=20_000, model="claude-opus-5-6", hour=False):
        self.transcript, self.floor, self.model, self.hour = transcript, floor, model, hour
        self.context, self.cached, self.seconds = floor, 0, NOON_SECONDS
        self.records = []

    @property
    def at(self):
        return datetime.fromtimestamp(self.seconds, UTC).isoformat()

    def _add(self, record):
        self.records.append(record)
        self.transcript.add(record)
        return self

    def type(self, text="Go on.", **fields):
        self.context += int(len(text) / 2.2) + 5
        return self._add(prompt(text, self.at, **fields))

    def wait(self, seconds):
        self.seconds += seconds
        self.cached *= seconds < (3600 if self.hour else 300)
        return self

    def respond(self, content, output):
        self.seconds += 1
        write = self.context - self.cached
        usage = {"cache_creation": {"ephemeral_1h_input_tokens": write}} if self.hour else {}
        self._add(response(0, output, write, self.cached, model=self.model, at=self.at, content=content, usage=usage))
        self.cached = self.context
        self.context += output
        return self

    def say(self, text="Done.", thinking=0):
        thought = [{"type": "thinking", "thinking": "", "signature": "s" * round(thinking / 0.28)}] * bool(thinking)
        return self.respond([*thought, {"type": "text", "text": text}], thinking + int(len(text) / 2.2) + 1)

    def call(self, tool, result, failed=False, **input):
        """`result` is a text, or a number of tokens."""
        call_id, text = f"toolu_{next(_numbers)}", text_of(result) if isinstance(result, int) else result
        size = int(len(json.dumps(input, separators=(",", ":"))) / 2.2) + 50
        self.respond([{"type": "tool_use", "id": call_id, "name": tool, "input": input}], size)
        self.context += int(len(text) / 2.2) + 25
        block = {"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": failed}
        return self._add(prompt([block], self.at))

    def loop(self, requests, tokens=2000):
        for _ in range(requests):
            self.call("Read", tokens, file_path=f"/shop/{next(_numbers)}.py")
        return self

    def compact(self, summary=3000, trigger="auto"):
        self._add(
            {
                "type": "system",
                "subtype": "compact_boundary",
                "compactMetadata": {"trigger": trigger},
                "timestamp": self.at,
            }
        )
        self.context, self.cached = self.floor, self.floor // 2
        return self.type(text_of(summary), isCompactSummary=True)


def explain(by="cause", session=None, **query):
    """The rows by key, after checking that they add up."""
    report = use_history(lambda history: why(history, Query(**query), session, by))
    assert abs(sum(row.cost_usd or 0 for row in report.rows) - (report.totals.cost_usd or 0)) < 1e-6
    return {row.key: row for row in report.rows}


def advised():
    return use_history(lambda history: advise(history, Selection(), tally_sessions(history, Selection())))


def replayed(session=None, model=None, **query):
    report = use_history(lambda history: replay(history, Query(**query), session, model))
    return report, {policy.name: policy for policy in report.policies}
