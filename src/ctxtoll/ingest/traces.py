"""Tracing transcripts into the ledger, where the traces stay when the client deletes the files."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from ctxtoll.core.trace import Trace, TracedFile
from ctxtoll.core.units import MINUTE_MS
from ctxtoll.ingest.history import History
from ctxtoll.ingest.workers import fan_out
from ctxtoll.sources.folders import identify
from ctxtoll.store.ledger import Ledger
from ctxtoll.store.traces import Saver, StoredTrace, load_measured_stamps, load_thread_paths
from ctxtoll.store.writer import load_stamps

if TYPE_CHECKING:
    from ctxtoll.sources.tracer import Tracer

# A trace is made from the start of its file, so one that is still being written waits until it has grown this much.
_RESTING_MS = 10 * MINUTE_MS
_GROWTH = 1.04


class Method(Struct):
    """How to trace. A stored trace serves if its method's `name` begins with this one's."""

    name: str
    new_tracer: "Callable[[Trace], Tracer]"
    # Whether it takes the measurements that only a replay needs.
    deep: bool = False


def stamps_by_session(ledger: Ledger) -> dict[str, dict[str, str]]:
    """Each session's transcripts that still exist, with their stamps."""
    stamps = load_stamps(ledger)
    sessions: dict[str, dict[str, str]] = {}
    for session_id, path in [*((identify(path)[0], path) for path in stamps), *load_thread_paths(ledger)]:
        if path in stamps and path.endswith(".jsonl"):
            sessions.setdefault(session_id, {})[path] = stamps[path]
    return sessions


def size_in(stamp: str) -> int:
    return int(stamp.partition(":")[0] or 0)


def read_trace(method: Method, path: str, stamp: str) -> tuple[TracedFile, StoredTrace]:
    from ctxtoll.core.fit import fit  # Often nothing is new.
    from ctxtoll.files.zstd import zstd
    from ctxtoll.sources.tracer import trace_file

    traced = trace_file(path, method.new_tracer)
    for trace in traced.traces:
        fit(trace)
    body = zstd.compress(msgspec.msgpack.encode(traced), 1)
    return traced, StoredTrace(path, f"{stamp} {method.name}", method.deep, body)


def unpack(stored: StoredTrace) -> TracedFile:
    from ctxtoll.files.zstd import zstd

    return msgspec.msgpack.decode(zstd.decompress(stored.body), type=TracedFile)


def keep_traces(history: History, method: Method) -> None:
    """Trace whatever would be lost if the client deleted its transcripts now."""
    measured = load_measured_stamps(history.ledger)
    jobs = [
        (size_in(stamp), (session_id, path, stamp))
        for session_id, stamps in stamps_by_session(history.ledger).items()
        for path, stamp in stamps.items()
        if stamp and _is_due(stamp, measured.get((session_id, path), ""), history.now_ms)
    ]
    with Saver(history.ledger) as saver:
        for session_id, stored in fan_out(partial(_trace, method), jobs):
            saver.add(session_id, [stored])


def _is_due(stamp: str, measured_stamp: str, now_ms: int) -> bool:
    if measured_stamp.startswith(f"{stamp} "):
        return False
    modified_ms = int(stamp.split(":")[1]) // 1_000_000
    return abs(now_ms - modified_ms) > _RESTING_MS or size_in(stamp) > size_in(measured_stamp) * _GROWTH


def _trace(method: Method, job: tuple[str, str, str]) -> Iterator[tuple[str, StoredTrace]]:
    session_id, path, stamp = job
    try:
        yield session_id, read_trace(method, path, stamp)[1]
    except OSError:
        return  # Deleted or unreadable by now, which the next update reports.
