"""Storing telemetry that comes straight to the team database, from machines that push nothing."""

from collections.abc import Callable

from ctxtoll.core.events import Event
from ctxtoll.core.prices import PriceTable
from ctxtoll.team.database import open_team
from ctxtoll.team.merge import Merger
from ctxtoll.team.outgoing import as_objects, event_row, label

_UNNAMED_MACHINE = "otlp"


class SignedEvent(Event):
    """With the names that its sender gave. Either may be empty."""

    member: str
    machine: str


def use_team_store(url: str, prices: PriceTable, work: Callable[[Callable[[list[Event]], object]], None]) -> None:
    """Run `work` with a function that commits events."""
    with open_team(url) as connection:
        merger = Merger(connection, _UNNAMED_MACHINE)

        def store(events: list[Event]) -> None:
            rows = as_objects("events", [event_row(event, 0, prices) for event in events])
            for row, event in zip(rows, events, strict=True):
                if isinstance(event, SignedEvent):
                    row.update(member=label(event.member) or None, machine=label(event.machine) or None)
            merger.add_events(rows)

        work(store)
