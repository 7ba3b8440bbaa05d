"""Working something out for each selected session, from its traces and its requests, and keeping the finding.

Only the reports that need it run this, so counting stays quick. A session that has not changed is not looked at again.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Generic, TypeVar
from zlib import crc32

import msgspec
from msgspec import Struct

from ctxtoll.core.trace import Charge, Trace, TracedFile
from ctxtoll.ingest.history import History
from ctxtoll.ingest.traces import Method, read_trace, size_in, stamps_by_session, unpack
from ctxtoll.ingest.workers import fan_out
from ctxtoll.store import traces as store
from ctxtoll.store.spend import BY_SESSION, Selection, Tally, sum_spend
from ctxtoll.store.traces import Saver, StoredTrace

T = TypeVar("T")

# Working on a request takes about as long as reading this much, and a session as long as this many requests.
_REQUEST_BYTES = 4000
_SESSION_REQUESTS = 10
# The requests handed to workers at once, which bounds memory.
_BATCH_REQUESTS = 150_000


class Conversation(Struct, gc=False):
    """A trace, with the charge for each step. A copied step, or one outside the selection, has none."""

    trace: Trace
    charges: list[Charge | None]
    deep: bool


class Evidence(Struct, gc=False):
    """All that is known of one session. `untraced` requests are in the ledger alone."""

    conversations: list[Conversation]
    untraced: list[Charge]
    flaws: list[str]


class Study(Struct, Generic[T]):
    """How to get a finding from a session. The ledger keeps the latest of each `kind`."""

    kind: str
    shape: type[T]
    work: Callable[[Evidence], T]
    method: Method
    # Whatever decides the finding, apart from the session, the method and the prices.
    variant: str = ""
    # A finding still serves when its session has grown by this share.
    slack: float = 0


class _Signature(Struct, array_like=True, gc=False):
    """What a finding was worked out from."""

    terms: int
    first_ms: int
    requests: int
    content: int

    def serves(self, wanted: "_Signature", slack: float) -> bool:
        grew_little = self.requests < wanted.requests <= self.requests * (1 + slack)
        return self == wanted or (grew_little and (self.terms, self.first_ms) == (wanted.terms, wanted.first_ms))


class _Job(Struct):
    session_id: str
    stored: list[StoredTrace]
    stamps_to_read: dict[str, str]
    charges: str


_decode_signature = msgspec.json.Decoder(_Signature).decode
_decode_charges = msgspec.json.Decoder(list[Charge]).decode


def tally_sessions(history: History, selection: Selection) -> dict[str, Tally]:
    return {key[0]: tally for key, tally in sum_spend(history.ledger, history.prices, selection, BY_SESSION).items()}


def study_sessions(history: History, selection: Selection, study: Study[T]) -> Iterator[tuple[str, Tally, T]]:
    """Each selected session's id, spend and finding, in no fixed order."""
    tallies, stamps = tally_sessions(history, selection), stamps_by_session(history.ledger)
    decode = msgspec.msgpack.Decoder(study.shape).decode
    terms = crc32(ascii([study.method.name, study.variant, history.config.prices]).encode())
    stale: dict[str, _Signature] = {}
    for session_id, tally in tallies.items():
        content = crc32(msgspec.msgpack.encode([tally, sorted(stamps.get(session_id, {}).values())]))
        signature = _Signature(terms, tally.first_ms, tally.requests, content)
        found = store.load_finding(history.ledger, study.kind, session_id)
        if found and _decode_signature(found[0]).serves(signature, study.slack):
            yield session_id, tally, decode(found[1])
        else:
            stale[session_id] = signature

    done, to_do = 0, sum(signature.requests for signature in stale.values())
    for batch in _batches(stale):
        jobs = [_job(history, selection, study.method, key, stamps.get(key, {}), tallies[key]) for key in batch]
        with Saver(history.ledger) as saver:
            for session_id, read, body, is_whole in fan_out(partial(_work, study), jobs):
                finding = study.kind, msgspec.json.encode(stale[session_id]).decode(), body
                saver.add(session_id, read, finding if is_whole else None)
                done += tallies[session_id].requests
                if history.progress:
                    history.progress(done, to_do)
                yield session_id, tallies[session_id], decode(body)


def _batches(stale: dict[str, _Signature]) -> list[list[str]]:
    batches: dict[int, list[str]] = {}
    requests = 0
    for session_id, signature in stale.items():
        batches.setdefault(requests // _BATCH_REQUESTS, []).append(session_id)
        requests += signature.requests + _SESSION_REQUESTS
    return list(batches.values())


def _job(
    history: History, selection: Selection, method: Method, session_id: str, stamps: dict[str, str], tally: Tally
) -> tuple[int, _Job]:
    stored = store.load_traces(history.ledger, session_id)
    traced = {one.path: one.stamp for one in stored}
    to_read = {
        path: stamp
        for path, stamp in stamps.items()
        if not (stamp and traced.get(path, "").startswith(f"{stamp} {method.name}"))
    }
    size = sum(map(size_in, to_read.values())) + (tally.requests + _SESSION_REQUESTS) * _REQUEST_BYTES
    return size, _Job(session_id, stored, to_read, store.load_charges(history.ledger, session_id, selection))


def _work(study: Study[T], job: _Job) -> Iterator[tuple[str, list[StoredTrace], bytes, bool]]:
    files: dict[str, TracedFile] = {}
    read = []
    for path, stamp in job.stamps_to_read.items():
        try:
            files[path], stored = read_trace(study.method, path, stamp)
        except OSError:
            continue  # Deleted or unreadable by now. Its requests show as untraced, until the next try.
        read.append(stored)
    kept = [one for one in job.stored if one.path not in files]
    files |= {one.path: unpack(one) for one in kept}
    evidence = _match(files, _decode_charges(job.charges), {one.path for one in read + kept if one.deep})
    yield job.session_id, read, msgspec.msgpack.encode(study.work(evidence)), len(read) == len(job.stamps_to_read)


def _match(files: dict[str, TracedFile], charges: list[Charge], deep_paths: set[str]) -> Evidence:
    """Give each request to one step: in the main conversation if it is there, and in an echo only if nowhere else."""
    unmatched = {(charge.key.partition("#")[0], charge.context): charge for charge in charges}
    taken = set()
    ranked = sorted(
        [(path, trace) for path, file in files.items() for trace in file.traces],
        key=lambda one: (one[1].echo, one[1].agent_id, -len(one[1].steps), one[0] not in deep_paths, one[0]),
    )
    conversations, paths = [], set()
    for path, trace in ranked:
        matched = [unmatched.pop((step.key, step.context_tokens), None) for step in trace.steps]
        if any(matched):
            conversations.append(Conversation(trace, matched, path in deep_paths))
            taken |= {charge.key for charge in matched if charge}
            paths.add(path)
    untraced = [charge for charge in charges if charge.key not in taken]
    return Evidence(conversations, untraced, [files[path].flaw for path in sorted(paths) if files[path].flaw])
