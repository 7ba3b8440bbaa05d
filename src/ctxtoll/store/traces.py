"""Traces and findings in the ledger. The ledger's schema version is the version of their format."""

import os
from collections import defaultdict

from msgspec import Struct

from ctxtoll.store.ledger import Ledger
from ctxtoll.store.spend import Selection
from ctxtoll.store.writer import IS_LONG


class StoredTrace(Struct, gc=False):
    """`body` is a `TracedFile`, as compressed MessagePack."""

    path: str
    stamp: str
    deep: bool
    body: bytes


def load_thread_paths(ledger: Ledger) -> dict[str, set[str]]:
    """The files in which each session's conversations were last seen."""
    paths = defaultdict(set)
    for session_id, path in ledger.execute("SELECT DISTINCT session_id, path FROM threads"):
        paths[session_id].add(os.fsdecode(path))
    return paths


def load_traces(ledger: Ledger, session_id: str) -> list[StoredTrace]:
    rows = ledger.execute("SELECT path, stamp, deep, body FROM traces WHERE session_id = ?", [session_id])
    return [StoredTrace(os.fsdecode(path), stamp, bool(deep), body) for path, stamp, deep, body in rows]


def load_charges(ledger: Ledger, session_id: str, selection: Selection) -> str:
    """The session's selected requests, as a JSON list of `Charge`: SQLite builds that far faster than Python rows."""
    (charges,) = ledger.execute(
        f"SELECT json_group_array(json_array(key, context, at_ms, model, fast, us_only, {IS_LONG}, "
        "input, output, write, write_1h, read, searches)) "
        "FROM lanes JOIN requests ON lane = id WHERE session_id = ? AND at_ms >= ? AND at_ms < ?",
        [session_id, selection.since_ms, selection.until_ms],
    ).fetchone()
    return str(charges)


def load_finding(ledger: Ledger, kind: str, session_id: str, signature: str) -> bytes | None:
    query = "SELECT body FROM findings WHERE kind = ? AND session_id = ? AND signature = ?"
    row = ledger.execute(query, [kind, session_id, signature]).fetchone()
    return row[0] if row else None


def save(ledger: Ledger, traces: list[tuple[str, StoredTrace]], findings: list[tuple[str, str, str, bytes]]) -> None:
    """Each trace comes with its session. A finding is its session, kind, signature and body."""
    rows = [(session_id, os.fsencode(one.path), one.stamp, one.deep, one.body) for session_id, one in traces]
    with ledger:
        ledger.execute("BEGIN IMMEDIATE")
        ledger.executemany("INSERT OR REPLACE INTO traces VALUES (?, ?, ?, ?, ?)", rows)
        ledger.executemany("INSERT OR REPLACE INTO findings VALUES (?, ?, ?, ?)", findings)
