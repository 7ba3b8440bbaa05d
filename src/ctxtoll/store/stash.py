"""Whatever ctxtoll removed from a context, kept under a hash of its content. Light enough for hooks to import.

Entries lie in packs, because a session has thousands and syncing a file for each would take seconds. A pack is
one zstd frame per entry, then a table of ids and frame lengths, then the number of entries and the format's mark.
A pack of one entry is named by its id. An entry is a media type (empty for text), a zero byte, and the content.
"""

import os

from ctxtoll.core.errors import CtxtollError
from ctxtoll.files.atomic import AtomicFile
from ctxtoll.files.paths import own_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import BinaryIO

    from ctxtoll.files.zstd import zstd

ID_CHARS = 16
RECALL = "ctxtoll recall "
_MARK = b"ctxtoll-stash-1\n"
_ROW_BYTES = ID_CHARS + 8


def hint(entry_id: str) -> str:
    """How a stub names its entry. Pruning keeps the entries that a session names in just this way."""
    return RECALL + entry_id


def is_id(text: str) -> bool:
    return len(text) == ID_CHARS and not text.strip("0123456789abcdef")


def id_of(content: str, media_type: str = "") -> str:
    """The id that this content has or would have. Nothing is stored."""
    return _identify(_encode(content, media_type))


def put(content: str, media_type: str = "") -> str:
    """Store one entry and return its id. It is on disk when this returns; otherwise OSError is raised."""
    entry = _encode(content, media_type)
    entry_id = _identify(entry)
    compressor = _compressor()
    write_pack(own_path("stash", f"{entry_id}.pack"), [(entry_id, compressor.compress(entry, compressor.FLUSH_FRAME))])
    return entry_id


class Batch:
    """Stores many entries with one sync: `with Batch() as batch: batch.put(...)`.

    They are on disk once the block has ended without an error, and no stub may be handed on before that.
    """

    def __init__(self) -> None:
        self.ids: dict[str, None] = {}
        self._lengths: dict[str, int] = {}
        self._file: BinaryIO | None = None

    def __enter__(self) -> "Batch":
        self._stored = {entry_id: path for path in pack_paths() for entry_id in ids_in(path)}
        self._shared_packs: set[str] = set()
        self._draft = AtomicFile(new_pack_path())
        self._compressor = _compressor()
        return self

    def put(self, content: str, media_type: str = "") -> str:
        entry = _encode(content, media_type)
        entry_id = _identify(entry)
        if path := self._stored.get(entry_id):
            if path not in self._shared_packs:
                os.utime(path)  # Pruning spares recent packs, so it cannot take the entry before a stub names it.
                self._shared_packs.add(path)
        elif entry_id not in self.ids:
            self._file = self._file or self._draft.__enter__()
            frame = self._compressor.compress(entry, self._compressor.FLUSH_FRAME)
            self._lengths[entry_id] = self._file.write(frame)
        self.ids[entry_id] = None
        return entry_id

    def __exit__(self, failure: object, *_: object) -> None:
        if not self._file:
            return
        try:
            self._file.write(_table(self._lengths))
        except OSError as error:
            failure = error
            raise
        finally:
            self._draft.__exit__(failure)


def get(entry_id: str) -> tuple[str, str]:
    """The content and its media type. An image or a document is base64, and text has no media type."""
    if not is_id(entry_id):
        raise CtxtollError(f"{entry_id[:80]!r} is not a recall id.", f"An id is {ID_CHARS} digits and letters a to f.")
    problem = f"The stash has no entry {entry_id}."
    for path in sorted(pack_paths(), key=lambda path: entry_id not in path):
        if entry_id in ids_in(path):
            place = read_table(path).get(entry_id)
            if place and _identify(entry := unpack(read_frame(path, place))) == entry_id:
                media_type, _, content = entry.decode("utf-8", "surrogatepass").partition("\0")
                return content, media_type
            problem = f"The stash entry {entry_id} is damaged."
    raise CtxtollError(problem, "Check the id and CTXTOLL_HOME. A distilled session's backup has everything too.")


def unpack(frame: bytes) -> bytes:
    """The entry, or nothing if the frame is damaged."""
    from ctxtoll.files.zstd import zstd

    try:
        return zstd.decompress(frame)
    except zstd.ZstdError:
        return b""


def new_pack_path() -> str:
    return own_path("stash", f"batch-{os.urandom(8).hex()}.pack")


def pack_paths() -> list[str]:
    folder = own_path("stash", "")
    return [folder + name for name in os.listdir(folder) if name.endswith(".pack")]


def ids_in(path: str) -> "Iterable[str]":
    name = os.path.basename(path).removesuffix(".pack")
    return [name] if is_id(name) else read_table(path)


def read_table(path: str) -> dict[str, tuple[int, int]]:
    """The offset and length of each entry's frame. A pack that is gone or cut short has none."""
    try:
        with open(path, "rb") as file:
            end = file.seek(-8 - len(_MARK), os.SEEK_END)
            rows, mark = int.from_bytes(file.read(8)), file.read()
            if mark != _MARK and mark[:-2] == _MARK[:-2]:
                raise CtxtollError(f"{path} was written by a newer ctxtoll.", "Upgrade ctxtoll.")
            if mark != _MARK or rows * _ROW_BYTES > end:
                return {}
            file.seek(end - rows * _ROW_BYTES)
            table = file.read(rows * _ROW_BYTES)
    except OSError:
        return {}
    places, offset = {}, 0
    for at in range(0, len(table), _ROW_BYTES):
        length = int.from_bytes(table[at + ID_CHARS : at + _ROW_BYTES])
        places[table[at : at + ID_CHARS].decode("latin-1")] = offset, length
        offset += length
    return places


def read_frame(path: str, place: tuple[int, int]) -> bytes:
    with open(path, "rb") as file:
        file.seek(min(place[0], size := os.path.getsize(path)))
        return file.read(min(place[1], size))


def write_pack(path: str, frames: "Iterable[tuple[str, bytes]]") -> None:
    with AtomicFile(path) as file:
        file.write(_table({entry_id: file.write(frame) for entry_id, frame in frames}))


def _table(lengths: dict[str, int]) -> bytes:
    rows = [entry_id.encode() + length.to_bytes(8) for entry_id, length in lengths.items()]
    return b"".join([*rows, len(rows).to_bytes(8), _MARK])


def _encode(content: str, media_type: str) -> bytes:
    return f"{media_type}\0{content}".encode("utf-8", "surrogatepass")


def _identify(entry: bytes) -> str:
    from hashlib import sha256

    return sha256(entry).hexdigest()[:ID_CHARS]


def _compressor() -> "zstd.ZstdCompressor":
    from ctxtoll.files.zstd import zstd

    return zstd.ZstdCompressor(level=1)
