"""Traces and findings in the ledger. The ledger's schema version is the version of their format."""

import os

from msgspec import Struct

from ctxtoll.store.ledger import Ledger
from ctxtoll.store.spend import Selection
from ctxtoll.store.writer import IS_LONG

_COMMIT_BYTES = 4 << 20


class StoredTrace(Struct, gc=False):
    """`stamp` is the file's, and then the method's name. `body` is a `TracedFile`, as compressed MessagePack."""

    path: str
    stamp: str
    deep: bool
    body: bytes


def load_thread_paths(ledger: Ledger) -> list[tuple[str, str]]:
    """Each session, with each file in which one of its conversations was last seen."""
    return [(key, os.fsdecode(path)) for key, path in ledger.execute("SELECT session_id, path FROM threads")]


def load_measured_stamps(ledger: Ledger) -> dict[tuple[str, str], str]:
    """The stamps of the deep traces, by session and path."""
    rows = ledger.execute("SELECT session_id, path, stamp FROM traces WHERE deep")
    return {(session_id, os.fsdecode(path)): stamp for session_id, path, stamp in rows}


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


def load_finding(ledger: Ledger, kind: str, session_id: str) -> tuple[str, bytes] | None:
    """Its signature and its body."""
    query = "SELECT signature, body FROM findings WHERE kind = ? AND session_id = ?"
    found: tuple[str, bytes] | None = ledger.execute(query, [kind, session_id]).fetchone()
    return found


class Saver:
    """Saves in few commits. What was added is saved even if the work is interrupted."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._traces: list[tuple[str, bytes, str, bool, bytes]] = []
        self._findings: list[tuple[str, str, str, bytes]] = []
        self._held_bytes = 0

    def __enter__(self) -> "Saver":
        return self

    def __exit__(self, *_: object) -> None:
        self._commit()

    def add(self, session_id: str, traces: list[StoredTrace], finding: tuple[str, str, bytes] | None = None) -> None:
        """A finding is its kind, signature and body."""
        self._traces += [(session_id, os.fsencode(one.path), one.stamp, one.deep, one.body) for one in traces]
        self._held_bytes += sum(len(one.body) for one in traces)
        if finding:
            self._findings.append((session_id, *finding))
            self._held_bytes += len(finding[2])
        if self._held_bytes > _COMMIT_BYTES:
            self._commit()

    def _commit(self) -> None:
        if not self._held_bytes:
            return
        with self._ledger as ledger:
            ledger.execute("BEGIN IMMEDIATE")
            ledger.executemany("INSERT OR REPLACE INTO traces VALUES (?, ?, ?, ?, ?)", self._traces)
            ledger.executemany("INSERT OR REPLACE INTO findings VALUES (?, ?, ?, ?)", self._findings)
        self._traces, self._findings, self._held_bytes = [], [], 0
