"""Merging rows into the team database. Any batch can be merged again, or in another order, to the same totals."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import Any

import msgspec

from ctxtoll.team.database import CLASHES, Connection, value_of
from ctxtoll.team.outgoing import COLUMNS, COUNTS, Batch, Row, as_objects, label

_RETRIES = 10
_MAXED = (*COUNTS, "context")
_VALUES = ", ".join(("lane", "session_id", "key", "request_id", "at_ms", *_MAXED))
_LANE = "session_id, agent_id, model, fast, us_only"

# Lanes that differ only in their branch, which is not sent, become one.
_SAVE_LANES = f"""
    INSERT INTO lanes (member, machine, {_LANE}, plain_model, claim, tier_above_tokens, tier_until_ms)
    SELECT %(member)s, %(machine)s, {_LANE}, min(plain_model), min(claim), min(tier_above_tokens), min(tier_until_ms)
    FROM json_populate_recordset(NULL::lanes, %(rows)s) GROUP BY {_LANE}
    ON CONFLICT (member, machine, {_LANE}) DO UPDATE SET claim = least(lanes.claim, excluded.claim),
        tier_above_tokens = excluded.tier_above_tokens, tier_until_ms = excluded.tier_until_ms
    RETURNING id, {_LANE}
"""
_CREATE_INCOMING = (
    "CREATE TEMP TABLE incoming (LIKE requests, is_held boolean, is_news boolean DEFAULT true) ON COMMIT DROP;"
    "ALTER TABLE incoming DROP member"
)
# The ledger's rule for copies: each count at its highest, and between conversations the smaller claim is the original.
# OFFSET 0 keeps this one index lookup a row, whatever the planner believes of the member's size.
_MEET_COPIES = f"""
    WITH copies AS MATERIALIZED (
        SELECT new.ctid AS place, old.*, (
            SELECT sent.claim < held.claim AND (sent.session_id, sent.agent_id) <> (held.session_id, held.agent_id)
            FROM lanes sent, lanes held WHERE new.lane <> old.lane AND sent.id = new.lane AND held.id = old.lane
        ) IS TRUE AS moves
        FROM incoming new, LATERAL (SELECT * FROM requests WHERE member = %(member)s AND key = new.key OFFSET 0) old
    )
    UPDATE incoming new SET is_held = true,
        is_news = moves OR new.at_ms < old.at_ms OR (old.request_id = '' AND new.request_id <> '')
            OR {" OR ".join(f"new.{count} > old.{count}" for count in _MAXED)},
        lane = CASE WHEN moves THEN new.lane ELSE old.lane END,
        session_id = CASE WHEN moves THEN new.session_id ELSE old.session_id END,
        request_id = coalesce(nullif(CASE WHEN moves THEN new.request_id END, ''), old.request_id),
        at_ms = least(new.at_ms, old.at_ms),
        {", ".join(f"{count} = greatest(new.{count}, old.{count})" for count in _MAXED)}
    FROM copies old WHERE new.ctid = place
"""
_OUTDATED = "SELECT key FROM incoming WHERE is_held AND is_news"
# One key at a time. Given many, the planner scans all the rows of a member whom its statistics take for tiny.
_DROP = "DELETE FROM requests WHERE member = %s AND key = %s RETURNING session_id"
_SAVE_REQUESTS = f"INSERT INTO requests (member, {_VALUES}) SELECT %(member)s, {_VALUES} FROM incoming WHERE is_news"
# A copy with no request id has its input side in its key, so the key changes if a later copy adds either.
_VAGUE_COPIES = """
    SELECT key FROM (
        SELECT key, clarity < max(clarity) OVER (PARTITION BY session_id, member, split_part(key, '#', 1)) AS is_vague
        FROM requests, LATERAL (SELECT CASE WHEN request_id <> '' THEN 2 ELSE sign(context) END AS clarity) clarity
        WHERE session_id = ANY (ARRAY(
            SELECT DISTINCT session_id FROM requests WHERE session_id = ANY (%(ids)s) AND request_id = ''
        ))
    ) ranked WHERE is_vague
"""
_EVENT_VALUES = ", ".join(COLUMNS["events"])
# Only a lead may file an event under another member's name.
_SAVE_EVENTS = f"""
    INSERT INTO events (member, machine, {_EVENT_VALUES})
    SELECT coalesce(CASE WHEN (SELECT reads_all()) THEN member END, %(member)s), coalesce(machine, %(machine)s),
        {_EVENT_VALUES}
    FROM json_populate_recordset(NULL::events, %(rows)s) ON CONFLICT DO NOTHING
"""
_RAISE_FLAG = """
    UPDATE events SET {0} = 1
    WHERE session_id = ANY (%(ids)s) AND key = ANY (%(keys)s) AND member = %(member)s AND {0} = 0
"""


class Merged(msgspec.Struct):
    sessions: int = 0
    requests: int = 0
    new_requests: int = 0
    corrected_requests: int = 0
    new_events: int = 0


class Merger:
    """Each call is one commit: the rows, their sums, and the digests that say that they have arrived."""

    def __init__(self, connection: Connection, machine: str) -> None:
        self._connection = connection
        self._sender = {"member": value_of(connection, "SELECT me()"), "machine": label(machine)}
        # Every statement here looks rows up by key, and a young database has no statistics to say so.
        ways = "seqscan", "bitmapscan", "hashjoin", "mergejoin"
        connection.execute("".join(f"SET enable_{way} = off;" for way in ways))

    def _run(self, query: str, rows: Sequence[object] = (), **values: object) -> Any:
        return self._connection.execute(query, {**self._sender, "rows": msgspec.json.encode(rows).decode(), **values})

    def add_sessions(self, batch: Batch) -> Merged:
        # A fork and its original are two sessions with the same requests. Sent at once, one of them must go again.
        for _ in range(_RETRIES):
            with suppress(*CLASHES):
                return self._add_sessions(batch)
        return self._add_sessions(batch)

    def _add_sessions(self, batch: Batch) -> Merged:
        ids = [row[0] for row in batch["pushes"]]
        with self._connection.transaction():
            self._run("SELECT hold(%(ids)s)", ids=ids)
            for table in "pushes", "openings", "totals":
                self._replace(table, ids, batch[table])
            self._stage(batch["lanes"], batch["requests"])
            self._run(_MEET_COPIES)
            outdated = self._drop(self._run(_OUTDATED))
            saved = self._run(_SAVE_REQUESTS).rowcount
            corrected = len(outdated) + len(self._drop(self._run(_VAGUE_COPIES, ids=ids)))
            events = self._add_events(ids, as_objects("events", batch["events"]))
            [(second_copies,)] = self._run("SELECT settle(%(ids)s)", ids=list({*ids, *outdated}))
        return Merged(len(ids), len(batch["requests"]), saved - corrected - second_copies, corrected, events)

    def add_events(self, events: list[dict[str, Any]]) -> None:
        ids = list({event["session_id"] for event in events})
        with self._connection.transaction():
            self._run("SELECT hold(%(ids)s)", ids=ids)
            self._add_events(ids, events)
            self._run("SELECT settle(%(ids)s)", ids=ids)

    def _replace(self, table: str, ids: list[str], rows: list[Row]) -> None:
        columns = ", ".join(COLUMNS[table])
        own = "session_id = ANY (%(ids)s) AND member = %(member)s AND machine = %(machine)s"
        self._run(f"DELETE FROM {table} WHERE {own}", ids=ids)
        self._run(
            f"INSERT INTO {table} (member, machine, {columns}) SELECT %(member)s, %(machine)s, {columns} "
            f"FROM json_populate_recordset(NULL::{table}, %(rows)s)",
            as_objects(table, rows),
        )

    def _stage(self, lanes: list[Row], requests: list[Row]) -> None:
        """Copy the requests into `incoming`, under the database's own numbers for their lanes."""
        sent = as_objects("lanes", lanes)
        numbers = {row[1:]: row[0] for row in self._run(_SAVE_LANES, sent)}
        places = {lane["id"]: (numbers[itemgetter(*_LANE.split(", "))(lane)], lane["session_id"]) for lane in sent}
        self._connection.execute(_CREATE_INCOMING)
        with self._connection.cursor().copy(f"COPY incoming ({_VALUES}) FROM STDIN") as copy:
            for row in requests:
                copy.write_row(places[row[0]] + row[1:])

    def _drop(self, keys: Iterable[Row]) -> list[str]:
        """Delete these requests, and return the session of each."""
        member = self._sender["member"]
        return [row[0] for (key,) in keys for row in self._connection.execute(_DROP, [member, key])]

    def _add_events(self, ids: list[str], events: list[dict[str, Any]]) -> int:
        """How many were new."""
        added: int = self._run(_SAVE_EVENTS, events).rowcount
        for flag in ("from_telemetry", "us_only", "in_transcript") if added < len(events) else ():
            keys = [event["key"] for event in events if event[flag]]
            self._run(_RAISE_FLAG.format(flag), ids=ids, keys=keys)
        return added
