"""The per-message pass: tracing the sessions that a report asks about, and keeping what it works out from them.

It runs only for reports that need it, so counting stays as quick as it was. A session that has not changed is not
looked at again.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Generic, TypeVar
from zlib import crc32

import msgspec
from msgspec import Struct

from ctxtoll import __version__
from ctxtoll.core.trace import Charge, Trace, TracedFile
from ctxtoll.ingest.history import History
from ctxtoll.ingest.workers import fan_out
from ctxtoll.sources.folders import identify
from ctxtoll.store import traces as store
from ctxtoll.store.spend import BY_SESSION, Selection, Tally, sum_spend
from ctxtoll.store.traces import StoredTrace
from ctxtoll.store.writer import load_stamps

if TYPE_CHECKING:
    from ctxtoll.sources.tracer import Tracer

T = TypeVar("T")

# These bound memory: the requests handed to workers at once, and the bytes held back for one commit.
_BATCH_REQUESTS = 150_000
_COMMIT_BYTES = 4 << 20
# Working on a request takes about as long as reading this much.
_REQUEST_BYTES = 4000


class Conversation(Struct, gc=False):
    """A trace, with the charge for each step. A copied step, or one outside the selection, has none."""

    trace: Trace
    charges: list[Charge | None]


class Evidence(Struct, gc=False):
    """All that is known of one session. `untraced` requests are in the ledger alone."""

    conversations: list[Conversation]
    untraced: list[Charge]
    flaws: list[str]
    deep: bool


class Study(Struct, Generic[T]):
    """How to get a finding from a session. `variant` holds whatever else than the session decides the result."""

    kind: str
    shape: type[T]
    work: Callable[[Evidence], T]
    new_tracer: "Callable[[Trace], Tracer]"
    deep: bool = False
    variant: str = ""


class _Job(Struct):
    session_id: str
    signature: str
    stored: list[StoredTrace]
    stamps_to_read: dict[str, str]
    charges: str
    size: int


def study_sessions(history: History, selection: Selection, study: Study[T]) -> Iterator[tuple[str, Tally, T]]:
    """Each selected session's id, spend and finding, in no fixed order."""
    ledger = history.ledger
    tallies = {key[0]: tally for key, tally in sum_spend(ledger, history.prices, selection, BY_SESSION).items()}
    stamps = load_stamps(ledger)
    paths = store.load_thread_paths(ledger)
    for path in stamps:
        paths[identify(path)[0]].add(path)
    decode = msgspec.msgpack.Decoder(study.shape).decode
    setting = f"{__version__} {study.variant} {history.prices.date} {history.config.prices}"
    stale = []
    for session_id, tally in tallies.items():
        files = {path: stamps[path] for path in sorted(paths[session_id]) if path in stamps}
        signature = f"{tally.requests} {crc32(msgspec.msgpack.encode([setting, tally, *files.values()]))}"
        if body := store.load_finding(ledger, study.kind, session_id, signature):
            yield session_id, tally, decode(body)
        else:
            stale.append((session_id, signature, files))

    done, to_do = 0, sum(tallies[session_id].requests for session_id, _, _ in stale)
    while stale:
        jobs, requests = [], 0
        while stale and requests < _BATCH_REQUESTS:
            session_id, signature, files = stale.pop()
            requests += tallies[session_id].requests
            jobs.append(_job(history, selection, study, session_id, signature, files, tallies[session_id]))
        for session_id, body in _run(history, study, jobs):
            done += tallies[session_id].requests
            if history.progress:
                history.progress(done, to_do)
            yield session_id, tallies[session_id], decode(body)


def _job(
    history: History,
    selection: Selection,
    study: Study[T],
    session_id: str,
    signature: str,
    stamps: dict[str, str],
    tally: Tally,
) -> _Job:
    stored = store.load_traces(history.ledger, session_id)
    current = {one.path: one.stamp for one in stored if one.deep >= study.deep}
    to_read = {path: stamp for path, stamp in stamps.items() if not stamp or current.get(path) != stamp}
    size = sum(int(stamp.partition(":")[0] or 0) for stamp in to_read.values()) + tally.requests * _REQUEST_BYTES
    return _Job(session_id, signature, stored, to_read, store.load_charges(history.ledger, session_id, selection), size)


def _run(history: History, study: Study[T], jobs: list[_Job]) -> Iterator[tuple[str, bytes]]:
    traces: list[tuple[str, StoredTrace]] = []
    findings = []
    held_bytes = 0
    for session_id, signature, read, body in fan_out(partial(_work, study), [(job.size, job) for job in jobs]):
        traces += [(session_id, one) for one in read]
        findings.append((session_id, study.kind, signature, body))
        held_bytes += len(body) + sum(len(one.body) for one in read)
        if held_bytes > _COMMIT_BYTES:
            store.save(history.ledger, traces, findings)
            traces, findings, held_bytes = [], [], 0
        yield session_id, body
    store.save(history.ledger, traces, findings)


def _work(study: Study[T], job: _Job) -> Iterator[tuple[str, str, list[StoredTrace], bytes]]:
    from ctxtoll.core.fit import fit  # Often nothing is new.
    from ctxtoll.files.zstd import zstd
    from ctxtoll.sources.tracer import trace_file

    files: dict[str, TracedFile] = {}
    read, signature = [], job.signature
    for path, stamp in job.stamps_to_read.items():
        try:
            files[path] = trace_file(path, study.new_tracer)
        except OSError:
            signature = ""  # Deleted or unreadable by now. Its requests show as untraced, until the next try.
            continue
        for trace in files[path].traces:
            fit(trace)
        read.append(StoredTrace(path, stamp, study.deep, zstd.compress(msgspec.msgpack.encode(files[path]), 1)))
    kept = [one for one in job.stored if one.path not in files]
    files |= {one.path: msgspec.msgpack.decode(zstd.decompress(one.body), type=TracedFile) for one in kept}
    evidence = _match(
        files, msgspec.json.decode(job.charges, type=list[Charge]), {one.path for one in kept if not one.deep}
    )
    yield job.session_id, signature, read, msgspec.msgpack.encode(study.work(evidence))


def _match(files: dict[str, TracedFile], charges: list[Charge], shallow_paths: set[str]) -> Evidence:
    """Give each request to one step: in the main conversation if it is there, and in an echo only if nowhere else."""
    unmatched = {(charge.key.partition("#")[0], charge.context): charge for charge in charges}
    taken = set()
    ranked = sorted(
        [(path, trace) for path, file in files.items() for trace in file.traces],
        key=lambda one: (one[1].echo, one[1].agent_id, one[0] in shallow_paths, -len(one[1].steps), one[0]),
    )
    conversations, paths = [], set()
    for path, trace in ranked:
        matched = [unmatched.pop((step.key, step.context_tokens), None) for step in trace.steps]
        if any(matched):
            conversations.append(Conversation(trace, matched))
            taken |= {charge.key for charge in matched if charge}
            paths.add(path)
    untraced = [charge for charge in charges if charge.key not in taken]
    flaws = [files[path].flaw for path in sorted(paths) if files[path].flaw]
    return Evidence(conversations, untraced, flaws, deep=not paths & shallow_paths)
