"""Turning transcript records into requests, and into the state in which they leave each conversation.

A request is an `assistant` record with `message.usage`. Usage anywhere else is a quotation.
Copies of one response are merged by the ledger, which alone sees every file.
"""

from datetime import UTC, datetime
from itertools import takewhile

from msgspec import UNSET
from msgspec.structs import replace

from ctxtoll.core.events import CostRecord
from ctxtoll.core.prices import NEVER
from ctxtoll.core.reading import UNKNOWN_MODEL, Lane, Opening, Request, Session, Thread
from ctxtoll.sources.folders import project_of
from ctxtoll.sources.records import SYNTHETIC_MODEL, Message, ModelUsage, Progress, Record, Usage

NEEDED_KINDS = frozenset(["assistant", "progress", "system", "cost-state", "custom-title", "ai-title", "agent-name"])
# Ends `output_tokens` and `preTokens` alike, so every long line that matters has it. Inside a string
# the quote would be escaped, so text that merely looks like a record does not.
MARKER = b'okens"'

_UNNAMED_AGENT = "sidechain"
EARLIEST_MS, LATEST_MS = 946_684_800_000, 4_102_444_800_000  # The years 2000 and 2100.


def parse_time_ms(timestamp: str | None) -> int:
    """Milliseconds since the epoch, or 0 for what is no believable time."""
    try:
        moment = datetime.fromisoformat(timestamp or "")
    except ValueError:
        return 0
    at_ms = round((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000)
    return at_ms if EARLIEST_MS < at_ms < LATEST_MS else 0


def counts_of(usage: Usage) -> tuple[int, int, int, int, int, int]:
    """Input, write, one-hour write, read, searches and context."""
    fresh = usage.input_tokens or 0
    write = usage.cache_creation_input_tokens or 0
    read = usage.cache_read_input_tokens or 0
    write_1h = 0
    # When the client zeroes a copy's usage, it leaves the split as it was.
    if (split := usage.cache_creation) and (fresh or write or read or usage.output_tokens):
        write_1h = split.ephemeral_1h_input_tokens or 0
        if write < (both := write_1h + (split.ephemeral_5m_input_tokens or 0)):
            write = both
    searches = (tools.web_search_requests or 0) if (tools := usage.server_tool_use) else 0
    context = fresh + write + read
    if (steps := usage.iterations) and len(steps) > 1:
        # The top level sums the iterations, but the conversation is only as large as the last.
        context = next((counts_of(step)[5] for step in reversed(steps) if step.type == "message"), context)
    return fresh, write, write_1h, read, searches, context


def _is_strange(usage: Usage | None) -> bool:
    """Whether it lacks a count that every known client writes: the sign of a changed format."""
    return (
        usage is None
        or usage.input_tokens is UNSET
        or usage.output_tokens is UNSET
        or (usage.cache_read_input_tokens is UNSET and usage.cache_creation is not None)
    )


def _totals_of(usage: ModelUsage) -> tuple[int, int, int, int | None, int, int]:
    fresh, output, write = usage.input_tokens or 0, usage.output_tokens or 0, usage.cache_creation_input_tokens or 0
    return fresh, output, write, usage.write_1h, usage.cache_read_input_tokens or 0, usage.web_search_requests or 0


class Collector:
    """Gathers one stretch of one file. The two ids stand in for records that name none."""

    def __init__(self, session_id: str, agent_id: str) -> None:
        self.session = Session(session_id)
        self.requests: dict[Lane, list[Request]] = {}
        self.threads: dict[str, Thread] = {}
        self.openings: dict[str, Opening] = {}
        self.cost_records: list[CostRecord] = []
        self.began_ms = 0
        self.undated_lines = 0
        self.strange_replies = 0
        self._agent_id = agent_id

    def add(self, records: list[Record]) -> None:
        self._note_ends(records)
        previous = None
        for record in records:
            kind = record.type
            if kind == "assistant":
                # Most responses fill several lines that say the same.
                if (message := record.message) != previous and type(message) is Message:
                    self._add_response(record, message, record)
                    previous = message if message.id and record.timestamp else None
            elif kind not in NEEDED_KINDS:
                continue
            elif kind == "progress":
                if record.data:
                    self._add_echo(record, record.data)
            elif kind == "system":
                if record.subtype == "compact_boundary":
                    self._add_compaction(record)
                    previous = None
            elif kind == "cost-state":
                self._add_cost_record(record)
            else:
                self.session.custom_title = record.custom_title or self.session.custom_title
                self.session.title = record.ai_title or record.agent_name or self.session.title
        if self.cost_records and (last := self.cost_records[-1]).resumed_ms == NEVER:
            after = takewhile(lambda record: record.type != "cost-state", reversed(records))
            if times := [record.timestamp for record in after if record.timestamp]:
                last.resumed_ms = parse_time_ms(times[-1]) or NEVER

    def _note_ends(self, records: list[Record]) -> None:
        session = self.session
        if not self.began_ms:
            self.began_ms = next((at for record in records if (at := parse_time_ms(record.timestamp))), 0)
        if session.project is None:
            session.project = next((project_of(record.cwd) for record in records if record.cwd), None)
        for record in reversed(records):
            if record.type in ("user", "assistant", "system") and (at_ms := parse_time_ms(record.timestamp)):
                session.id = record.session_id or session.id
                session.entrypoint = record.entrypoint or session.entrypoint
                session.version = record.version or session.version
                session.last_ms = max(session.last_ms, at_ms)
                break

    def _agent_of(self, record: Record) -> str:
        return self._agent_id or ((record.agent_id or _UNNAMED_AGENT) if record.is_sidechain else "")

    def _add_echo(self, outer: Record, progress: Progress) -> None:
        echo = progress.message
        if isinstance(echo, Record) and echo.type == "assistant" and isinstance(echo.message, Message):
            outer.is_sidechain, outer.agent_id = True, progress.agent_id
            echo.timestamp = echo.timestamp or outer.timestamp
            self._add_response(echo, echo.message, outer)

    def _add_cost_record(self, record: Record) -> None:
        if record.model_usage is not None and not self._agent_id:
            start_ms = int(record.start_time) if isinstance(record.start_time, float) else 0
            at_ms = main.at_ms if (main := self.threads.get("")) else 0
            models = {model: _totals_of(usage) for model, usage in record.model_usage.items()}
            self.cost_records.append(CostRecord(record.session_id or self.session.id, start_ms, at_ms, NEVER, models))

    def _open(self, place: Record, first: Request) -> None:
        if first[2] and (agent_id := self._agent_of(place)) not in self.openings:
            self.openings[agent_id] = Opening(agent_id, first, place.version or "", place.entrypoint or "")

    def _add_compaction(self, record: Record) -> None:
        agent_id = self._agent_of(record)
        thread = self.threads.setdefault(agent_id, Thread(record.session_id or self.session.id, agent_id, 0, 0))
        thread.at_ms = parse_time_ms(record.timestamp) or thread.at_ms
        thread.context_tokens = (record.compact_metadata.post_tokens or 0) if record.compact_metadata else 0
        thread.compacted = True
        self._open(record, ("", "", thread.at_ms, 0, 0, 0, 0, 0, 0, 0))

    def _add_response(self, record: Record, message: Message, place: Record) -> None:
        """`place` says whose response it is: the record itself, or the one that echoes it."""
        if message.model == SYNTHETIC_MODEL:
            return
        usage = message.usage
        self.strange_replies += _is_strange(usage)
        if usage is None:
            return
        counts = _, write, write_1h, _, _, context = counts_of(usage)
        output, steps, at_ms = usage.output_tokens or 0, usage.iterations or (), parse_time_ms(record.timestamp)
        if not (output or context or any(counts_of(step)[5] for step in steps)):
            # A proxy's placeholder, or a copy whose usage was zeroed. Its id still leads to the real counts.
            self._open(place, (message.id or "", "", at_ms, 0, *counts))
            return
        if not at_ms:
            self.undated_lines += 1
            return

        request_id = record.request_id or ""
        key = message.id or request_id or str(at_ms)
        session_id, agent_id = place.session_id or self.session.id, self._agent_of(place)
        model, fast = message.model or UNKNOWN_MODEL, usage.speed == "fast"
        # A fork's copied lines name the session that paid for them.
        payer = place.request_session_id or session_id
        lane = Lane(payer, agent_id, place.git_branch or "", model, fast, usage.inference_geo == "us")
        self._add_request(lane, (key, request_id, at_ms, output, *counts), place)
        for index, step in enumerate(steps):
            if step.type == "advisor_message":
                advice = (f"{key}/advisor/{index}", request_id, at_ms, step.output_tokens or 0, *counts_of(step))
                self._add_request(replace(lane, model=step.model or UNKNOWN_MODEL, fast=False), advice, place)

        earlier = self.threads.get(agent_id)
        cache_seconds = 3600 if write_1h else 300 if write else earlier.cache_seconds if earlier else None
        finished = message.stop_reason in ("end_turn", "stop_sequence", "refusal")
        self.threads[agent_id] = Thread(
            session_id, agent_id, at_ms, context, False, finished, model, fast, cache_seconds
        )

    def _add_request(self, lane: Lane, request: Request, place: Record) -> None:
        if not (rows := self.requests.get(lane)):
            self.requests[lane] = [request]
            self._open(place, request)
        elif (last := rows[-1])[0] == request[0] and last[1] == request[1] and last[4:] == request[4:]:
            # Only the output count grew. The ledger would merge the two as well, but far more slowly.
            rows[-1] = (*last[:2], min(last[2], request[2]), max(last[3], request[3]), *last[4:])
        else:
            rows.append(request)
