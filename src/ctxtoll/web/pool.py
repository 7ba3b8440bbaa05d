"""Running the page's jobs in other processes, so that none can hold up the receiver or another view.

A process pool would do, but its workers outlive a killed server, and they may not start workers of their own.
"""

import asyncio
import sys
from collections import defaultdict
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from subprocess import PIPE, Popen

import msgspec

from ctxtoll.web.source import Job

# Isolated from the folder that the server was started in, yet with the very packages that it has.
_START = "import sys; sys.path[:] = sys.argv[1:]; from ctxtoll.web.worker import main; main()"
_IDLE_SECONDS = 300
_ENDED = msgspec.json.encode({"message": "The process that was working on this ended.", "hint": "Try again."})


class Pool:
    """Jobs of one name wait for each other, so there is at most one worker for each name."""

    def __init__(self) -> None:
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._idle: dict[Popen[bytes], asyncio.TimerHandle] = {}
        self._threads = ThreadPoolExecutor(32)  # They only wait. The default would be too few on a small machine.

    async def run(self, job: Job, is_abandoned: Callable[[], Awaitable[bool]]) -> tuple[int, bytes]:
        """The HTTP status and the body."""
        async with self._turns[job.name]:
            if await is_abandoned():
                return 204, b""
            worker, loop = self._take(), asyncio.get_running_loop()
            try:
                answer = await loop.run_in_executor(self._threads, _ask, worker, job)
            except (OSError, ValueError, asyncio.CancelledError):  # It died, or the server is stopping.
                worker.kill()
                return 500, _ENDED
            self._idle[worker] = loop.call_later(_IDLE_SECONDS, self._dismiss, worker)
            return answer

    def _take(self) -> Popen[bytes]:
        while self._idle:
            worker, dismissal = self._idle.popitem()
            dismissal.cancel()
            if worker.poll() is None:
                return worker
        return Popen([sys.executable, "-I", "-c", _START, *sys.path], stdin=PIPE, stdout=PIPE)

    def _dismiss(self, worker: Popen[bytes]) -> None:
        del self._idle[worker]
        self._threads.submit(worker.communicate)


def _ask(worker: Popen[bytes], job: Job) -> tuple[int, bytes]:
    assert worker.stdin
    assert worker.stdout
    worker.stdin.write(msgspec.json.encode(job) + b"\n")
    worker.stdin.flush()
    status, length = map(int, worker.stdout.readline().split())
    return status, worker.stdout.read(length)
