"""Putting saved OTLP files into the ledger."""

import os
import sys
from collections.abc import Iterator, Sequence

from msgspec import Struct

from ctxtoll.core.errors import CtxtollError
from ctxtoll.core.events import Event
from ctxtoll.sources.otlp import Batch
from ctxtoll.sources.otlp_files import read_saved
from ctxtoll.store.events import store_events
from ctxtoll.store.ledger import Ledger

_EVENTS_PER_COMMIT = 10_000


class Import(Struct):
    files: int = 0
    events: int = 0
    new_events: int = 0
    unreadable_events: int = 0
    problems: list[str] = []


def import_otlp(ledger: Ledger, paths: Sequence[str]) -> Import:
    """Files, all the files in folders, or `-` for stdin. What cannot be read costs only itself."""
    result = Import()
    waiting: list[Event] = []
    for path in _files(paths, result.problems):
        result.files += 1
        for batch in _batches(path):
            if isinstance(batch, CtxtollError):
                result.problems.append(f"{path}: {batch}")
                continue
            result.events += len(batch.events)
            result.unreadable_events += batch.unreadable
            waiting += batch.events
            if len(waiting) >= _EVENTS_PER_COMMIT:
                result.new_events += store_events(ledger, waiting)
                waiting = []
    result.new_events += store_events(ledger, waiting)
    return result


def _files(paths: Sequence[str], problems: list[str]) -> Iterator[str]:
    for path in paths:
        if path == "-" or not os.path.isdir(path):
            yield path
            continue
        for folder, _, names in os.walk(path, onerror=lambda error: problems.append(str(error))):
            yield from (os.path.join(folder, name) for name in sorted(names) if not name.startswith("."))


def _batches(path: str) -> Iterator[Batch | CtxtollError]:
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            yield from read_saved(file)
    except OSError as error:
        yield CtxtollError(f"{error.strerror}.")
