"""A lock between processes that the system releases when its holder dies.

The filelock package would do, but importing it takes longer than a whole hook may.
"""

import os
import sys
import time

if sys.platform == "win32":
    import msvcrt

    def _take(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _take(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


class Lock:
    """Entering raises TimeoutError if another process holds the lock for longer than `wait_seconds`."""

    def __init__(self, path: str, wait_seconds: float) -> None:
        self._path = path
        self._wait_seconds = wait_seconds

    def __enter__(self) -> None:
        self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        began = time.monotonic()
        while True:
            try:
                return _take(self._descriptor)
            except (BlockingIOError, PermissionError):
                waited = time.monotonic() - began
                if waited >= self._wait_seconds:
                    os.close(self._descriptor)
                    raise TimeoutError(f"another process holds {self._path}") from None
                time.sleep(min(0.05, 0.001 + waited / 10))

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)
