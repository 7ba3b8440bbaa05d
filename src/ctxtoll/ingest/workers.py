"""Spreading files over the machine's cores."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeVar

from ctxtoll.core.errors import CtxtollError

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Job = TypeVar("Job")
Result = TypeVar("Result")

_CAN_FORK = sys.platform == "linux"
# A worker must earn its start: a fork is nearly free, a new interpreter is not.
BYTES_PER_WORKER = (16 if _CAN_FORK else 128) << 20
# One writer cannot keep up with more, and each costs memory.
_MAX_WORKERS = 8
# Opening a file takes as long as reading this much of it.
_OPENING_BYTES = 50_000
# A message costs more than a small file, but one that overfills the pipe makes its worker wait.
_BATCH_SECONDS = 0.005


def _cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def fan_out(work: Callable[[Job], Iterator[Result]], jobs: Sequence[tuple[int, Job]]) -> Iterator[Result]:
    """Yield all that `work` yields for each job, given with its size in bytes. One job's results keep their order."""
    load = sum(size + _OPENING_BYTES for size, _ in jobs)
    count = min(_cores(), _MAX_WORKERS, len(jobs), load // BYTES_PER_WORKER)
    if count < 2 or threading.active_count() > 1:  # A fork would copy other threads' locks, held.
        for _, job in jobs:
            yield from work(job)
        return

    # Bare pipes, not a pool: a pool's workers outlive a killed parent, and its queue of results has no bound.
    import multiprocessing
    from multiprocessing.connection import wait

    context: Any = multiprocessing.get_context("fork" if _CAN_FORK else "spawn")
    workers: dict[Any, Any] = {}
    try:
        for share in _share_out(jobs, count):
            receiver, sender = context.Pipe()
            inherited = [*workers, receiver] if _CAN_FORK else []
            workers[receiver] = context.Process(target=_serve, args=(work, share, sender, inherited), daemon=True)
            workers[receiver].start()
            sender.close()
        running = list(workers)
        while running:
            for receiver in wait(running):
                results, is_last = _receive(receiver)
                yield from results
                if is_last:
                    running.remove(receiver)
    finally:
        for receiver, process in workers.items():
            receiver.close()
            process.kill()
            process.join()


def _share_out(jobs: Sequence[tuple[int, Job]], count: int) -> list[list[Job]]:
    shares: list[list[Job]] = [[] for _ in range(count)]
    loads = [0] * count
    for size, job in sorted(jobs, key=lambda sized: -sized[0]):
        lightest = loads.index(min(loads))
        shares[lightest].append(job)
        loads[lightest] += size + _OPENING_BYTES
    return shares


def _receive(receiver: Any) -> Any:
    try:
        return receiver.recv()
    except (EOFError, OSError):
        raise CtxtollError("A reading process ended early.", "Nothing is lost. Run the command again.") from None


def _serve(
    work: Callable[[Job], Iterator[Result]], jobs: list[Job], sender: "Connection", inherited: "list[Connection]"
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for receiver in inherited:
        receiver.close()  # Or a send would never learn that the parent is gone.
    results, sent = [], time.monotonic()
    with suppress(ConnectionError):
        for result in chain.from_iterable(map(work, jobs)):
            results.append(result)
            if time.monotonic() - sent > _BATCH_SECONDS:
                sender.send((results, False))
                results, sent = [], time.monotonic()
        sender.send((results, True))
