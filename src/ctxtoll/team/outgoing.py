"""All that leaves the machine. A push sends the rows made here, and a dry run prints them. It needs no driver."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from ctxtoll.core.events import Event
from ctxtoll.core.prices import PriceTable, plain_model
from ctxtoll.core.units import folder_name, printable
from ctxtoll.store.hidden import last_heard_ms, settle_hidden
from ctxtoll.store.ledger import Ledger
from ctxtoll.store.remainder import last_cost_record, own_total

Row = tuple[Any, ...]
# Whole sessions, as rows by table.
Batch = dict[str, list[Row]]

COUNTS = ("input", "output", "write", "write_1h", "read", "searches")
_TRAITS = ("model", "fast", "us_only", "claim", "tier_above_tokens", "tier_until_ms")
COLUMNS = {
    "pushes": ("session_id", "project", "entrypoint", "version", "last_ms", "digest"),
    "lanes": ("session_id", "id", "agent_id", *_TRAITS, "plain_model"),
    "requests": ("lane", "key", "request_id", "at_ms", *COUNTS, "context"),
    "openings": ("session_id", "agent_id", "at_ms", "key", "version", "entrypoint", "tokens"),
    "totals": ("session_id", "plain_model", "at_ms", "resumed_ms", *COUNTS),
    "events": (*Event.__struct_fields__, "in_transcript", "plain_model", "long"),
}
BATCH_ROWS = 20_000
_MAX_CHARS = 200

# Which of a relay's requests got the bare message id depends on the order of reading, so here none does.
_KEY = """CASE WHEN request_id = '' AND NOT instr(requests.key, '#')
    THEN requests.key || '#' || input || ':' || write || ':' || read ELSE requests.key END"""
_REQUESTS = f"SELECT lane, {_KEY}, {', '.join(COLUMNS['requests'][2:])} FROM requests WHERE lane = ?"
_LANES = f"SELECT {', '.join(COLUMNS['lanes'][:-1])} FROM lanes"
_OPENINGS = f"""
    SELECT session_id, agent_id, floors.at_ms, {_KEY}, version, entrypoint, nullif(context, 0)
    FROM floors LEFT JOIN requests USING (key)
"""
_EVENTS = f"SELECT {', '.join(COLUMNS['events'][:-2])} FROM events WHERE session_id = ?"
_SUMS = ", ".join(f"sum({count})" for count in COUNTS)
# Counts only grow and times only fall, so a new or corrected row always moves one of these.
_SIGNS = f"""
    SELECT session_id, sum(requests), sum(first_ms), {_SUMS} FROM quarters JOIN lanes ON id = lane GROUP BY 1 UNION ALL
    SELECT session_id, count(*), sum(from_telemetry + us_only + in_transcript), {_SUMS} FROM events GROUP BY 1
"""


def _digest(value: object) -> str:
    return hashlib.blake2b(msgspec.json.encode(value), digest_size=8).hexdigest()


def label(text: str) -> str:
    """The text, or a stand-in if PostgreSQL could not store or index it. One odd name must not stop every push."""
    if len(text) <= _MAX_CHARS and text.isprintable():
        return text
    return f"{printable(text[: _MAX_CHARS - 20])}~{_digest(ascii(text))}"


def _clean(row: Row) -> Row:
    return tuple([label(value) if type(value) is str else value for value in row])


def event_row(event: Event, in_transcript: int, prices: PriceTable) -> Row:
    price = prices.find(event.model)
    long = bool(price and price.is_long(event.input + event.write + event.read, event.at_ms))
    row = *msgspec.structs.astuple(event)[: len(Event.__struct_fields__)], in_transcript, plain_model(event.model), long
    return _clean(tuple(int(value) if type(value) is bool else value for value in row))


def changed_sessions(ledger: Ledger, prices: PriceTable, digests: Mapping[str, str]) -> Iterator[Batch]:
    """The sessions whose digest is not the one that the team database has from this machine."""
    if last_heard_ms(ledger):
        settle_hidden(ledger, prices)
    ledger.execute("BEGIN")  # A digest must describe the rows that go with it.
    with ledger:
        names = ledger.execute("SELECT id, project, entrypoint, version, last_ms FROM sessions")
        sessions = {id: (project and folder_name(project), *others) for id, project, *others in names}
        lanes, openings, signs = (_by_session(ledger, query) for query in (_LANES, _OPENINGS, _SIGNS))
        batch: Batch = {table: [] for table in COLUMNS}
        for id in sorted(sessions.keys() | signs.keys()):
            session, totals = (id, *sessions.get(id, (None, None, None, 0))), _totals(ledger, id)
            digest = _digest([session, lanes[id], openings[id], totals, signs[id]])
            if digests.get(label(id)) == digest:
                continue
            batch["pushes"].append(_clean((*session, digest)))
            batch["lanes"] += [_clean((*lane, plain_model(lane[3]))) for lane in lanes[id]]
            batch["openings"] += map(_clean, openings[id])
            batch["totals"] += map(_clean, totals)
            batch["events"] += [event_row(Event(*row[:-1]), row[-1], prices) for row in ledger.execute(_EVENTS, [id])]
            for lane in lanes[id]:
                batch["requests"] += [
                    row if len(ids := row[1] + row[2]) <= _MAX_CHARS and ids.isprintable() else _clean(row)
                    for row in ledger.execute(_REQUESTS, [lane[1]])
                ]
            if sum(map(len, batch.values())) >= BATCH_ROWS:
                yield batch
                batch = {table: [] for table in COLUMNS}
        if batch["pushes"]:
            yield batch


def _by_session(ledger: Ledger, query: str) -> defaultdict[str, list[Row]]:
    rows = defaultdict(list)
    for row in ledger.execute(query):
        rows[row[0]].append(row)
    return rows


def _totals(ledger: Ledger, session_id: str) -> list[Row]:
    record = last_cost_record(ledger, session_id)
    if not record or (total := own_total(ledger, record)) is None:
        return []
    # A total of nothing still shows that nothing was hidden.
    parts = total.items() or [("", [0] * len(COUNTS))]
    return [(session_id, model, record.at_ms, record.resumed_ms, *counts) for model, counts in parts]


def as_objects(table: str, rows: list[Row]) -> list[dict[str, Any]]:
    return [dict(zip(COLUMNS[table], row, strict=True)) for row in rows]
