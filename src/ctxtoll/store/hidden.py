"""Counting each request once across transcripts, events and the client's totals, and summing what is hidden."""

from ctxtoll.core.calendar import QUARTER_MS
from ctxtoll.core.events import UNATTRIBUTED, UNNAMED_SOURCE
from ctxtoll.core.prices import NEVER, PriceTable
from ctxtoll.store.ledger import Ledger
from ctxtoll.store.remainder import last_cost_record, remainder_of
from ctxtoll.store.settling import HIDDEN, settle, unsettled
from ctxtoll.store.spend import Selection
from ctxtoll.store.writer import IS_LONG

# A session with no verdict cannot be judged: its hidden spend is unknown.
WHOLE, PARTLY = "whole", "partly"
BY_VERDICT = "verdict"
IS_TURN = f"(source LIKE 'repl_main_thread%' OR source LIKE 'agent:%' OR source IN ('sdk', '{UNNAMED_SOURCE}'))"

_MARKED = unsettled(HIDDEN)
_OWN_REQUESTS = "FROM lanes JOIN requests ON lane = id WHERE lanes.session_id"
_MARK_RELATED = f"""
    INSERT OR IGNORE INTO unsettled SELECT '{HIDDEN}', session_id FROM cost_records
    WHERE start_ms IN (SELECT start_ms FROM cost_records WHERE session_id IN {_MARKED})
"""
_MATCH = [
    # Made only now, so that reading transcripts does not pay for it where there is no telemetry.
    "CREATE INDEX IF NOT EXISTS requests_by_id ON requests (request_id)",
    f"""INSERT OR IGNORE INTO unsettled SELECT '{HIDDEN}', session_id FROM events
    WHERE NOT in_transcript AND key IN (SELECT request_id {_OWN_REQUESTS} IN {_MARKED})""",
    f"""UPDATE events SET in_transcript = 1 WHERE session_id IN {_MARKED} AND NOT in_transcript
    AND EXISTS (SELECT 1 FROM requests WHERE request_id = events.key)""",
]
# A gateway may send no request id. A turn of a conversation is then known by its session and its input.
_UNMATCHED_TURNS = f"""
    SELECT key, has_request_id, input, write, read FROM events WHERE session_id = ? AND NOT in_transcript AND {IS_TURN}
"""
_SUM = f"""
    INSERT INTO event_quarters
    SELECT session_id, at_ms - at_ms % {QUARTER_MS}, source, in_transcript, write > read, version, model, fast, us_only,
        {IS_LONG}, min(at_ms), max(at_ms), count(*),
        sum(input), sum(output), sum(write), sum(write_1h), sum(read), sum(searches)
    FROM (SELECT *, input + write + read AS context FROM events) JOIN event_tiers USING (model)
    WHERE session_id IN {_MARKED} AND (NOT in_transcript OR write > read) GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10
"""
_SAVE_REMAINDER = f"""
    INSERT INTO event_quarters VALUES (
        ?1, ?2 - ?2 % {QUARTER_MS}, '{UNATTRIBUTED}', 0, 0, coalesce((SELECT version FROM sessions WHERE id = ?1), ''),
        ?3, ?4, ?5, 0, ?2, ?2, 0, ?6, ?7, ?8, ?9, ?10, ?11
    ) ON CONFLICT DO NOTHING
"""


def settle_hidden(ledger: Ledger, prices: PriceTable) -> None:
    def work() -> None:
        ledger.execute(_MARK_RELATED)
        if last_heard_ms(ledger):
            for step in _MATCH:
                ledger.execute(step)
        with_evidence = (
            f"SELECT session_id FROM events WHERE session_id IN {_MARKED} "
            f"UNION SELECT session_id FROM cost_records WHERE session_id IN {_MARKED}"
        )
        for table in "event_quarters", "verdicts":
            ledger.execute(f"DELETE FROM {table} WHERE session_id IN {_MARKED}")
        for (session_id,) in ledger.execute(with_evidence).fetchall():
            _match_by_counts(ledger, session_id)
            _judge(ledger, session_id)
        models = ledger.execute(f"SELECT DISTINCT model FROM events WHERE session_id IN {_MARKED}").fetchall()
        tiers = [(name, *prices.tier(name)) for (name,) in models]
        ledger.executemany("REPLACE INTO event_tiers VALUES (?, ?, ?)", tiers)
        ledger.execute(_SUM)

    for model, above_tokens, until_ms in ledger.execute("SELECT * FROM event_tiers").fetchall():
        if (above_tokens, until_ms) != prices.tier(model):
            mark = f"INSERT OR IGNORE INTO unsettled SELECT '{HIDDEN}', session_id FROM events WHERE model = ?"
            ledger.execute(mark, [model])
    settle(ledger, HIDDEN, work)


def _match_by_counts(ledger: Ledger, session_id: str) -> None:
    if turns := ledger.execute(_UNMATCHED_TURNS, [session_id]).fetchall():
        own = set(ledger.execute(f"SELECT request_id <> '', input, write, read {_OWN_REQUESTS} = ?", [session_id]))
        matched = [[key] for key, named, *side in turns if (0, *side) in own or (not named and (1, *side) in own)]
        ledger.executemany("UPDATE events SET in_transcript = 1 WHERE key = ?", matched)


def _judge(ledger: Ledger, session_id: str) -> None:
    """A session is known as a whole if a sound total, or after that telemetry, covers each of its responses."""
    covered_ms = 0
    record = last_cost_record(ledger, session_id)
    if record and (remainder := remainder_of(ledger, record)) is not None:
        covered_ms = record.resumed_ms
        for model, part in remainder.items():
            ledger.execute(_SAVE_REMAINDER, (session_id, record.at_ms, model, part.fast, part.us_only, *part.counts))
    verdict: str | None = WHOLE
    if covered_ms != NEVER:
        later = [session_id, covered_ms]
        turns = f"SELECT count(*) {_OWN_REQUESTS} = ? AND at_ms >= ? AND key NOT LIKE '%/advisor/%'"
        heard = "SELECT total(from_telemetry), total(in_transcript) FROM events WHERE session_id = ? AND at_ms >= ?"
        events, matched = ledger.execute(heard, later).fetchone()
        if not (events or covered_ms):
            verdict = None
        elif matched < ledger.execute(turns, later).fetchone()[0]:
            verdict = PARTLY
    if verdict:
        ledger.execute("INSERT INTO verdicts VALUES (?, ?)", [session_id, verdict])


def count_verdicts(ledger: Ledger, selection: Selection) -> dict[str | None, int]:
    """How many of the sessions with a selected request have each verdict."""
    where, parameters = selection.as_sql()
    query = (
        f"SELECT verdict, count(*) FROM (SELECT DISTINCT session_id FROM lane_quarters WHERE {where}) AS selected "
        "LEFT JOIN verdicts USING (session_id) GROUP BY 1"
    )
    return dict(ledger.execute(query, parameters).fetchall())


def last_heard_ms(ledger: Ledger) -> int:
    """The time of the latest request that telemetry reported, or 0."""
    return int(ledger.execute("SELECT max(at_ms) FROM events WHERE from_telemetry = 1").fetchone()[0] or 0)


def seen_since(ledger: Ledger, source: str, since_ms: int) -> list[tuple[str, int]]:
    """How many of the source's requests each client version has made since then."""
    query = "SELECT version, count(*) FROM events WHERE source = ? AND at_ms > ? GROUP BY 1 ORDER BY 1"
    return ledger.execute(query, [source, since_ms]).fetchall()


def load_switch_times(ledger: Ledger) -> dict[str, int]:
    return dict(ledger.execute("SELECT source, off_ms FROM switches"))


def save_switch_time(ledger: Ledger, source: str, off_ms: int | None) -> None:
    if off_ms is None:
        ledger.execute("DELETE FROM switches WHERE source = ?", [source])
    else:
        ledger.execute("REPLACE INTO switches VALUES (?, ?)", [source, off_ms])
