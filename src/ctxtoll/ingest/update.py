"""Bringing the ledger up to date with the client's folders."""

import os
import time
from collections.abc import Callable, Iterator

from msgspec import Struct

from ctxtoll.core.prices import PriceTable
from ctxtoll.core.reading import Cursor, Reading
from ctxtoll.files.paths import client_folders
from ctxtoll.ingest.workers import fan_out
from ctxtoll.sources.folders import MODEL_CALLS, project_folders, walk_transcripts
from ctxtoll.store.ledger import Ledger, writing
from ctxtoll.store.writer import Writer, count_strange_replies, load_cursor, load_stamps

Progress = Callable[[int, int], None]

# Long enough that commits cost little, short enough that an interrupted first read keeps most of its work.
COMMIT_SECONDS = 3.0


class Update(Struct):
    transcripts: int
    unreadable: list[OSError]
    strange_replies: int = 0


def update_ledger(ledger: Ledger, prices: PriceTable, progress: Progress | None = None) -> Update:
    """Read what is new. `progress` hears of the bytes done and the bytes to do."""
    with writing():
        roots = project_folders(client_folders())
        update = Update(0, [])
        stamps = load_stamps(ledger)
        jobs = []
        for file in walk_transcripts(roots, update.unreadable):
            update.transcripts += 1
            stamp = stamps.pop(file.path, None)
            if stamp != file.stamp:
                cursor = Cursor(file.path) if stamp is None else load_cursor(ledger, file.path)
                jobs.append((file.size - cursor.offset if file.size > cursor.offset else file.size, cursor))

        writer = Writer(ledger, prices)
        writer.forget_files([path for path in stamps if not os.path.exists(path)])
        writer.follow_tiers()
        done_bytes, all_bytes = 0, sum(size for size, _ in jobs)
        committed = time.monotonic()
        for reading in fan_out(_read, jobs):
            if isinstance(reading, OSError):
                update.unreadable.append(reading)
                continue
            writer.add(reading)
            done_bytes += reading.bytes_read
            if progress:
                progress(done_bytes, all_bytes)
            if time.monotonic() - committed > COMMIT_SECONDS:
                writer.commit()
                committed = time.monotonic()
        writer.commit()
        update.strange_replies = count_strange_replies(ledger)
    return update


def _read(cursor: Cursor) -> Iterator[Reading | OSError]:
    from ctxtoll.sources.transcript import read_new  # Often nothing is new.

    try:
        if cursor.path.endswith(MODEL_CALLS):
            from ctxtoll.sources.model_calls import read_model_calls

            yield read_model_calls(cursor.path)
        else:
            yield from read_new(cursor)
    except FileNotFoundError:
        pass  # The client deletes files at any time.
    except OSError as error:
        yield OSError(error.errno, error.strerror, cursor.path)
