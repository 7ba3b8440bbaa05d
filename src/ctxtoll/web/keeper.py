"""Storing events from one thread. All the batches that arrive during one commit share the next."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue

from ctxtoll.core.events import Event
from ctxtoll.store.events import store_events
from ctxtoll.store.ledger import LedgerTooNewError, use_ledger

Store = Callable[[list[Event]], object]

# Opening and closing cost several commits' time. Yet only opening notices a ledger that was set aside or upgraded.
_OPEN_SECONDS = 1.0
_log = logging.getLogger("uvicorn.error")


def _use_own_ledger(work: Callable[[Store], None]) -> None:
    use_ledger(lambda ledger: work(partial(store_events, ledger)), _log.warning)


class Keeper:
    """`use_database` opens a database, and runs the work that it is given with a function that stores there."""

    def __init__(self, use_database: Callable[[Callable[[Store], None]], None] = _use_own_ledger) -> None:
        self._use_database = use_database
        self._waiting: SimpleQueue[tuple[list[Event], Future[bool]]] = SimpleQueue()
        self._in_hand: list[tuple[list[Event], Future[bool]]] = []
        self.is_outdated = False  # A newer ctxtoll has upgraded the ledger, and only that one can store now.
        self._thread = threading.Thread(target=self._run, daemon=True)

    def keep(self, events: list[Event]) -> Future[bool]:
        """Comes true once the events are committed, or false if they could not be."""
        stored: Future[bool] = Future()
        stored.set_running_or_notify_cancel()
        self._waiting.put((events, stored))
        if not self._thread.is_alive():  # Not sooner: a process with threads cannot fork workers to read with.
            self._thread.start()
        return stored

    def _run(self) -> None:
        while True:
            self._in_hand = [self._waiting.get()]
            try:
                self._use_database(self._store_for_a_while)
            except Exception as error:  # Whatever it is, senders must hear of it and the next batch must be tried.
                _log.error("Could not store a batch: %s", error)
                self.is_outdated = isinstance(error, LedgerTooNewError)
                self._answer(False)

    def _store_for_a_while(self, store: Store) -> None:
        deadline = time.monotonic() + _OPEN_SECONDS
        with suppress(Empty):
            while True:
                self._in_hand += [self._waiting.get() for _ in range(self._waiting.qsize())]
                store([event for events, _ in self._in_hand for event in events])
                self._answer(True)
                if (seconds_left := deadline - time.monotonic()) <= 0:
                    return
                self._in_hand = [self._waiting.get(timeout=seconds_left)]

    def _answer(self, is_stored: bool) -> None:
        while self._in_hand:
            self._in_hand.pop()[1].set_result(is_stored)
