"""Whatever ctxtoll removed from a context, kept under a hash of its content. Light enough for hooks to import.

Entries lie in packs, because a session has thousands and syncing a file for each would take seconds. A pack is its
format's mark, a line of `ID:LENGTH` pairs, and the entries as one zstd frame. A pack of one is named by its id.
An entry is a media type (empty for text), a zero byte, and the content.
"""

import os

from ctxtoll.core.errors import CtxtollError
from ctxtoll.files.atomic import AtomicFile
from ctxtoll.files.paths import own_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from concurrent.futures import Future
    from typing import BinaryIO

ID_CHARS = 16
RECALL = "ctxtoll recall "
_MARK = b"ctxtoll stash 1\n"
_PACK_BYTES = 4 << 20  # Recalling an entry unpacks its whole pack.


def hint(entry_id: str) -> str:
    """How a stub names its entry. Pruning keeps the entries that a session names in just this way."""
    return RECALL + entry_id


def is_id(text: str) -> bool:
    return len(text) == ID_CHARS and not text.strip("0123456789abcdef")


def put(content: str, media_type: str = "") -> str:
    """Store one entry and return its id. It is on disk when this returns; otherwise OSError is raised."""
    entry = _encode(content, media_type)
    write_pack({(entry_id := _identify(entry)): entry})
    return entry_id


class Batch:
    """Stores many entries, and skips those that the stash has: `with Batch() as batch: batch.put(...)`.

    They are on disk once the block has ended without an error, and no stub may be handed on before that.
    """

    def __init__(self) -> None:
        self.ids: dict[str, None] = {}
        self._waiting: dict[str, bytes] = {}
        self._waiting_bytes = 0
        self._writing: Future[None] | None = None
        self._sound_ids: dict[str, set[str]] = {}

    def __enter__(self) -> "Batch":
        self._stored = {entry_id: path for path in pack_paths() for entry_id in ids_in(path)}
        return self

    def put(self, content: str, media_type: str = "") -> str:
        entry = _encode(content, media_type)
        if (entry_id := _identify(entry)) in self.ids:
            return entry_id
        self.ids[entry_id] = None
        if self._has(entry_id):
            return entry_id
        self._waiting[entry_id] = entry
        self._waiting_bytes += len(entry)
        if self._waiting_bytes > _PACK_BYTES:
            from concurrent.futures import ThreadPoolExecutor

            self._wait()
            self._writing = ThreadPoolExecutor(1).submit(write_pack, self._waiting)
            self._waiting, self._waiting_bytes = {}, 0
        return entry_id

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is None:
            write_pack(self._waiting)
        self._wait()

    def _has(self, entry_id: str) -> bool:
        if not (path := self._stored.get(entry_id)):
            return False
        if path not in self._sound_ids:
            os.utime(path)  # Pruning spares recent packs, so it cannot take the entry before a stub names it.
            self._sound_ids[path] = set(map(_identify, read_pack(path).values()))
        return entry_id in self._sound_ids[path]

    def _wait(self) -> None:
        if self._writing:
            self._writing.result()


def get(entry_id: str) -> tuple[str, str]:
    """The content and its media type. An image or a document is base64, and text has no media type."""
    if not is_id(entry_id):
        raise CtxtollError(f"{entry_id[:80]!r} is not a recall id.", f"An id is {ID_CHARS} digits and letters a to f.")
    problem = f"The stash has no entry {entry_id}."
    for path in sorted(pack_paths(), key=lambda path: entry_id not in path):
        if entry_id in ids_in(path):
            if _identify(entry := read_pack(path).get(entry_id, b"")) == entry_id:
                media_type, _, content = entry.decode("utf-8", "surrogatepass").partition("\0")
                return content, media_type
            problem = f"The stash entry {entry_id} is damaged."
    raise CtxtollError(problem, "Check the id and CTXTOLL_HOME. A distilled session's backup has everything too.")


def pack_paths() -> list[str]:
    folder = own_path("stash", "")
    return [folder + name for name in os.listdir(folder) if name.endswith(".pack")]


def ids_in(path: str) -> list[str]:
    if is_id(name := os.path.basename(path).removesuffix(".pack")):
        return [name]
    with open(path, "rb") as file:
        return list(_read_lengths(file))


def read_pack(path: str) -> dict[str, bytes]:
    """Its entries by id. A damaged pack has none."""
    from ctxtoll.files.zstd import zstd

    with open(path, "rb") as file:
        lengths = _read_lengths(file)
        try:
            with zstd.ZstdFile(file) as entries:
                return {entry_id: entries.read(length) for entry_id, length in lengths.items()}
        except (zstd.ZstdError, EOFError):
            return {}


def write_pack(entries: dict[str, bytes]) -> None:
    if not entries:
        return
    from ctxtoll.files.zstd import zstd

    name = next(iter(entries)) if len(entries) == 1 else f"batch-{os.urandom(8).hex()}"
    lengths = " ".join([f"{entry_id}:{len(entry)}" for entry_id, entry in entries.items()])
    with AtomicFile(own_path("stash", f"{name}.pack")) as file:
        file.writelines([_MARK, f"{lengths}\n".encode(), zstd.compress(b"".join(entries.values()), 1)])


def _read_lengths(file: "BinaryIO") -> dict[str, int]:
    if (mark := file.readline()) != _MARK and mark.startswith(_MARK[:-2]) and mark.endswith(b"\n"):
        raise CtxtollError(f"{file.name} was written by a newer ctxtoll.", "Upgrade ctxtoll.")
    pairs = (pair.partition(":") for pair in file.readline().decode("latin-1").split())
    return {entry_id: int(length[:10]) for entry_id, _, length in pairs if length.isdecimal()}


def _encode(content: str, media_type: str) -> bytes:
    return f"{media_type}\0{content}".encode("utf-8", "surrogatepass")


def _identify(entry: bytes) -> str:
    from hashlib import sha256

    return sha256(entry).hexdigest()[:ID_CHARS]
