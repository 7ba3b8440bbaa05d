"""Writing readings into the ledger. Any reading can be written again, or in another order, to the same effect."""

import os
from typing import Any

from msgspec import Struct, json
from msgspec.structs import astuple

from ctxtoll.core.calendar import QUARTER_MS
from ctxtoll.core.prices import NEVER, PriceTable
from ctxtoll.core.reading import UNKNOWN_MODEL, Cursor, Lane, Reading, Request
from ctxtoll.store.events import add_events
from ctxtoll.store.ledger import Ledger
from ctxtoll.store.settling import FLOOR, HIDDEN

IS_LONG = "context > tier_above_tokens AND at_ms < tier_until_ms"

_SAVE_SESSION = """
    INSERT INTO sessions VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT (id) DO UPDATE SET
        project = CASE WHEN ?9 THEN coalesce(?2, project) ELSE coalesce(project, ?2) END,
        title = coalesce(?3, title), custom_title = coalesce(?4, custom_title),
        entrypoint = coalesce(?5, entrypoint), version = coalesce(?6, version),
        last_ms = max(last_ms, ?7), path = CASE WHEN ?10 THEN coalesce(?8, path) ELSE coalesce(path, ?8) END
"""
# Within one file the later line wins, even if the file was cut back. Between files the later time does.
_SAVE_THREAD = """
    INSERT INTO threads VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
    ON CONFLICT (session_id, agent_id) DO UPDATE SET
        at_ms = ?3, context_tokens = ?4, compacted = ?5, finished = ?6, model = coalesce(?7, model),
        fast = coalesce(?8, fast), cache_seconds = coalesce(?9, cache_seconds), path = ?10
    WHERE path = ?10 OR at_ms <= ?3
"""
_SAVE_LANE = """
    INSERT INTO lanes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (session_id, agent_id, branch, model, fast, us_only) DO UPDATE SET claim = min(claim, excluded.claim)
    RETURNING id, claim
"""
_SAVE_OPENING = """
    INSERT INTO floors VALUES (?1, ?2, ?3, coalesce((SELECT key FROM requests WHERE key = ?7), ?4), ?5, ?6, NULL, NULL)
    ON CONFLICT DO UPDATE SET at_ms = ?3, key = excluded.key, version = ?5, entrypoint = ?6 WHERE ?3 < at_ms
"""
_SAVE_FORK = (
    "INSERT INTO forks VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET parent_id = ?2, at_ms = ?3 WHERE at_ms < ?3"
)
# With no response before it in its stretch, a total follows the last one stored.
_SAVE_COST_RECORD = """
    INSERT OR REPLACE INTO cost_records VALUES (?1, ?2, coalesce(
        nullif(?3, 0), (SELECT at_ms FROM threads WHERE session_id = ?1 AND agent_id = '' AND NOT ?6), ?2
    ), ?4, ?5)
"""
_FIND = """
    SELECT session_id, agent_id, branch, model, fast, us_only, claim, requests.*
    FROM requests JOIN lanes ON id = lane WHERE key = ?
"""
_IN_LANE = "SELECT * FROM requests WHERE lane = ? AND at_ms >= ? LIMIT ?"
_RESUME = f"UPDATE cost_records SET resumed_ms = ? WHERE session_id = ? AND resumed_ms = {NEVER}"
_UNSETTLE = f"INSERT OR IGNORE INTO unsettled VALUES ('{HIDDEN}', ?1), ('{FLOOR}', ?1)"
_ROLL_UP = f"""
    INSERT INTO quarters
    SELECT ?1, at_ms - at_ms % {QUARTER_MS}, {IS_LONG}, min(at_ms), max(at_ms), count(*),
        sum(input), sum(output), sum(write), sum(write_1h), sum(read), sum(searches)
    FROM lanes JOIN requests ON lane = id WHERE id = ?1 AND at_ms >= ?2 GROUP BY 2, 3
"""


def load_stamps(ledger: Ledger) -> dict[str, str]:
    return {os.fsdecode(path): stamp for path, stamp in ledger.execute("SELECT path, stamp FROM cursors")}


def load_cursor(ledger: Ledger, path: str) -> Cursor:
    row = ledger.execute("SELECT * FROM cursors WHERE path = ?", [os.fsencode(path)]).fetchone()
    return Cursor(path, *row[1:]) if row else Cursor(path)


def count_strange_replies(ledger: Ledger) -> int:
    return int(ledger.execute("SELECT total(strange_replies) FROM cursors").fetchone()[0])


class _Copy(Struct, gc=False):
    """A response as one lane has it. `row` is the lane's id, then the request."""

    lane: Lane
    claim: str
    row: tuple[Any, ...]

    def outranks(self, other: "_Copy") -> bool:
        if (self.lane.session_id, self.lane.agent_id) != (other.lane.session_id, other.lane.agent_id):
            return self.claim < other.claim
        return self._rank_at_home() <= other._rank_at_home()

    def _rank_at_home(self) -> tuple[bool, bool, bool, int]:
        """The lines of one response can disagree: a late one may add the speed, or be on another branch."""
        return self.lane.model == UNKNOWN_MODEL, not self.lane.fast, not self.lane.us_only, self.row[3]


class Writer:
    """Requests and the cursors that cover them are committed together, so a kill at any moment loses neither."""

    def __init__(self, ledger: Ledger, prices: PriceTable) -> None:
        self._ledger = ledger
        self._prices = prices
        self._stale_from_ms: dict[int, int] = {}
        self._changed_sessions: set[str] = set()

    def _begin(self) -> None:
        if not self._ledger.in_transaction:
            self._ledger.execute("PRAGMA cache_size = -24000")
            self._ledger.execute("BEGIN IMMEDIATE")

    def commit(self) -> None:
        if self._ledger.in_transaction:
            stale = [(lane, at_ms - at_ms % QUARTER_MS) for lane, at_ms in self._stale_from_ms.items()]
            self._ledger.executemany("DELETE FROM quarters WHERE lane = ? AND at_ms >= ?", stale)
            self._ledger.executemany(_ROLL_UP, stale)
            self._ledger.executemany(_UNSETTLE, zip(self._changed_sessions))
            self._ledger.execute("COMMIT")
            self._stale_from_ms.clear()
            self._changed_sessions.clear()

    def forget_files(self, paths: list[str]) -> None:
        """Drop the cursors of files that are gone. Their requests stay."""
        if paths:
            self._begin()
            self._ledger.executemany("DELETE FROM cursors WHERE path = ?", [[os.fsencode(path)] for path in paths])

    def follow_tiers(self) -> None:
        """Sum again the lanes whose long-context threshold has changed in the price table."""
        in_use = self._ledger.execute("SELECT DISTINCT model, tier_above_tokens, tier_until_ms FROM lanes").fetchall()
        for model, *tier in in_use:
            if tuple(tier) != (current := self._prices.tier(model)):
                self._begin()
                change = "UPDATE lanes SET tier_above_tokens = ?, tier_until_ms = ? WHERE model = ? RETURNING *"
                for lane_id, session_id, *_ in self._ledger.execute(change, [*current, model]).fetchall():
                    self._mark_stale(lane_id, 0)
                    self._changed_sessions.add(session_id)

    def add(self, reading: Reading) -> None:
        self._begin()
        execute, path = self._ledger.execute, os.fsencode(reading.cursor.path)
        execute("INSERT OR REPLACE INTO cursors VALUES (?, ?, ?, ?, ?, ?, ?)", (path, *astuple(reading.cursor)[1:]))
        self._add_session(reading, path)
        self._add_cost_records(reading)  # Before the threads, which date a total by the response before it.
        if reading.events:
            add_events(self._ledger, reading.events)
        for thread in reading.threads:
            execute(_SAVE_THREAD, (*astuple(thread), path))
        for lane, requests in reading.requests.items():
            if lane.session_id != reading.session.id:
                self._add_payer(lane.session_id, requests[-1][2], reading)
            self._add_requests(lane, requests, reading)
        self._add_openings(reading)

    def _add_session(self, reading: Reading, path: bytes) -> None:
        session = reading.session
        # A session belongs to the folder in which it began, wherever it or its subagents went later.
        sets_project = reading.is_main and reading.from_start
        # An old client's fork can end in lines that name its parent, whose transcript it is not.
        sets_path = session.id == reading.file_session_id
        own_path = path if reading.is_main else None
        self._ledger.execute(_SAVE_SESSION, (*astuple(session), own_path, sets_project, sets_path))
        self._changed_sessions.add(session.id)

    def _add_cost_records(self, reading: Reading) -> None:
        if reading.is_main and reading.began_ms and not reading.from_start:
            self._ledger.execute(_RESUME, (reading.began_ms, reading.session.id))
        for record in reading.cost_records:
            models = json.encode(record.models).decode()
            self._ledger.execute(_SAVE_COST_RECORD, (*astuple(record)[:4], models, reading.from_start))

    def _add_payer(self, payer_id: str, last_ms: int, reading: Reading) -> None:
        """Another session, whose responses this file has copies of."""
        session = reading.session
        self._ledger.execute("INSERT OR IGNORE INTO sessions (id, project) VALUES (?, ?)", (payer_id, session.project))
        self._changed_sessions.add(payer_id)
        if reading.is_main and payer_id != reading.file_session_id:
            self._ledger.execute(_SAVE_FORK, (session.id, payer_id, last_ms))

    def _add_openings(self, reading: Reading) -> None:
        own_id = reading.session.id
        for opening in reading.openings:
            first = opening.first
            facts = first[2], first[0], opening.version, opening.entrypoint, _relay_key(first)
            for session_id in {own_id, own_id if opening.agent_id else reading.file_session_id}:
                self._ledger.execute(_SAVE_OPENING, (session_id, opening.agent_id, *facts))

    def _add_requests(self, lane: Lane, requests: list[Request], reading: Reading) -> None:
        # Of two conversations that hold one response, the smaller claim is taken for the original: the main
        # conversation before a subagent, then the file that began first, then the one that ended first.
        began_ms, ended_ms = reading.cursor.began_ms, reading.session.last_ms
        claim = f"{bool(lane.agent_id):d}{began_ms:013}{ended_ms:013}{lane.session_id}"
        tier = self._prices.tier(lane.model)
        lane_id, claim = self._ledger.execute(_SAVE_LANE, (*astuple(lane), claim, *tier)).fetchone()
        first_ms = min([request[2] for request in requests])
        self._mark_stale(lane_id, first_ms)
        insert = "INSERT OR IGNORE INTO requests VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        rows = [(lane_id, *request) for request in requests]
        if self._ledger.executemany(insert, rows).rowcount < len(rows):
            # Most went in as they are, and one query shows which. Merging any others of them too is harmless.
            stored = set(self._ledger.execute(_IN_LANE, (lane_id, first_ms, 2 * len(rows))))
            for row in rows:
                if row not in stored:
                    self._merge(_Copy(lane, claim, row))

    def _find(self, key: str) -> _Copy | None:
        found = self._ledger.execute(_FIND, [key]).fetchone()
        return _Copy(Lane(*found[:6]), found[6], found[7:]) if found else None

    def _merge(self, new: _Copy) -> None:
        """The one rule for copies of a response: one row per message id, with each count at its highest."""
        key = new.row[1]
        stored = self._find(key)
        if stored and _are_different_requests(stored.row[1:], new.row[1:]):
            stored = self._find(key := _relay_key(new.row[1:]))
        old = stored or new
        owner, other = (new.row, old.row) if new.outranks(old) else (old.row, new.row)
        row = (owner[0], key, owner[2] or other[2], min(owner[3], other[3]), *map(max, owner[4:], other[4:]))
        if not stored or row != stored.row:
            self._ledger.execute("INSERT OR REPLACE INTO requests VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
            self._mark_stale(row[0], row[3])
            self._mark_stale(old.row[0], row[3])
            self._changed_sessions.add(old.lane.session_id)

    def _mark_stale(self, lane_id: int, from_ms: int) -> None:
        self._stale_from_ms[lane_id] = min(from_ms, self._stale_from_ms.get(lane_id, from_ms))


def _relay_key(request: Request) -> str:
    return f"{request[0]}#{request[4]}:{request[5]}:{request[7]}"


def _are_different_requests(one: Request, other: Request) -> bool:
    """A relay may give every response one message id and no request id. Only the input side then tells them apart."""
    sides = [(request[4], request[5], request[7]) for request in (one, other) if not request[1]]
    return len(sides) == 2 and sides[0] != sides[1] and (0, 0, 0) not in sides
