"""Putting the routes of `ctxtoll serve` together."""

import logging
from functools import partial

from starlette.applications import Starlette

from ctxtoll.core.events import Event
from ctxtoll.store.events import store_events
from ctxtoll.store.ledger import use_ledger
from ctxtoll.web.receiver import Receiver


def store_locally(events: list[Event]) -> None:
    # Opened anew each time, so that a ledger that was set aside or upgraded meanwhile is noticed.
    use_ledger(partial(store_events, events=events), logging.getLogger("uvicorn.error").warning)


def build_app(receiver: Receiver) -> Starlette:
    return Starlette(routes=receiver.routes)
