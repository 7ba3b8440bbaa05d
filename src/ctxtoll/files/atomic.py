"""The one way to replace a file: write beside it, then rename. Light enough for hooks to import."""

import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import BinaryIO

# Windows refuses to replace a file while another process, such as a hook or a virus scanner, is reading it.
_RETRY_SECONDS = (0.002, 0.01, 0.05, 0.2) if sys.platform == "win32" else ()


class AtomicFile:
    """Readers see the old file or the whole new one. A link keeps pointing at it, and its mode stays.

    A new file is private. With `durable` off a power cut may lose the write, which suits state that can be rebuilt.
    """

    def __init__(self, path: str, durable: bool = True) -> None:
        self._target = os.path.realpath(path) if os.path.islink(path) else path
        self._draft = f"{self._target}.{os.urandom(4).hex()}.tmp"
        self._durable = durable

    def __enter__(self) -> "BinaryIO":
        self._file = open(self._draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o600))
        return self._file

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            with self._file:
                if failure is not None:
                    return
                if self._durable:
                    self._file.flush()
                    os.fsync(self._file.fileno())
            if os.path.exists(self._target):
                os.chmod(self._draft, os.stat(self._target).st_mode & 0o7777)
            _replace(self._draft, self._target)
        finally:
            if os.path.exists(self._draft):
                os.unlink(self._draft)


def _replace(draft: str, target: str) -> None:
    for seconds in _RETRY_SECONDS:
        try:
            return os.replace(draft, target)
        except PermissionError:
            time.sleep(seconds)
    return os.replace(draft, target)


def write_atomically(path: str, content: bytes, durable: bool = True) -> None:
    with AtomicFile(path, durable) as file:
        file.write(content)
