"""Running the page's jobs in other processes, so that none can hold up the receiver or another view.

A process pool would do, but its workers outlive a killed server, and they may not start workers of their own.
"""

import asyncio
import sys
from asyncio.subprocess import PIPE, Process
from collections import defaultdict
from collections.abc import Awaitable, Callable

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
        self._idle: dict[Process, asyncio.TimerHandle] = {}

    async def run(self, job: Job, is_abandoned: Callable[[], Awaitable[bool]]) -> tuple[int, bytes]:
        """The HTTP status and the body."""
        async with self._turns[job.name]:
            if await is_abandoned():
                return 204, b""
            worker = await self._take()
            assert worker.stdin and worker.stdout  # noqa: PT018
            try:
                worker.stdin.write(msgspec.json.encode(job) + b"\n")
                status, length = map(int, (await worker.stdout.readuntil()).split())
                body = await worker.stdout.readexactly(length)
            except asyncio.IncompleteReadError:
                return 500, _ENDED
            self._idle[worker] = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._dismiss, worker)
            return status, body

    async def _take(self) -> Process:
        while self._idle:
            worker, dismissal = self._idle.popitem()
            dismissal.cancel()
            if worker.returncode is None:
                return worker
        return await asyncio.create_subprocess_exec(
            sys.executable, "-I", "-c", _START, *sys.path, stdin=PIPE, stdout=PIPE
        )

    def _dismiss(self, worker: Process) -> None:
        del self._idle[worker]
        assert worker.stdin
        worker.stdin.close()
