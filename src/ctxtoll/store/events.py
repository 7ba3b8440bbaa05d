"""Storing requests that telemetry or the record of compactions reports. The SQL suits PostgreSQL too."""

from msgspec.structs import astuple

from ctxtoll.core.events import Event
from ctxtoll.store.ledger import Ledger
from ctxtoll.store.settling import HIDDEN

# Telemetry tells of a compaction again. It alone shows that telemetry was on; the record alone knows the region.
_SAVE = """
    INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)
    ON CONFLICT (key) DO UPDATE SET from_telemetry = 1, us_only = events.us_only | excluded.us_only
    WHERE events.from_telemetry < excluded.from_telemetry OR events.us_only < excluded.us_only
"""


def add_events(ledger: Ledger, events: list[Event]) -> int:
    """Add them within the caller's transaction, and say how many were news."""
    rows = [[int(value) if type(value) is bool else value for value in astuple(event)] for event in events]
    if added := ledger.executemany(_SAVE, rows).rowcount:
        marks = {(HIDDEN, event.session_id) for event in events}
        ledger.executemany("INSERT INTO unsettled VALUES (?, ?) ON CONFLICT DO NOTHING", marks)
    return added


def store_events(ledger: Ledger, events: list[Event]) -> int:
    """Add and commit them. No sync is awaited: a power cut takes the client's own unsent seconds with it anyway."""
    with ledger:
        ledger.execute("BEGIN")
        return add_events(ledger, events)
