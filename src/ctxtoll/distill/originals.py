"""Backups of the sessions that were distilled, because the client deletes them, and the way back.

`originals/COPY_ID/` holds the transcript, the folder that lay beside it, and the index. Until the copy is in its place
it also holds `unfinished`, which says where that is, so that what a killed run left there can be found.
"""

import os
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from glob import escape, glob
from pathlib import Path

import msgspec

from ctxtoll.core.errors import CtxtollError
from ctxtoll.core.units import printable
from ctxtoll.distill.report import Index
from ctxtoll.files.atomic import AtomicFile, write_atomically
from ctxtoll.files.paths import home, own_path
from ctxtoll.files.state import read_object
from ctxtoll.files.zstd import zstd
from ctxtoll.sources.rows import encode

FORMAT = 1
TRANSCRIPT, FOLDER, INDEX, UNFINISHED = "original.jsonl.zst", "folder.tar.zst", "index.json", "unfinished"
_CHUNK_BYTES = 1 << 20
_OPTIONS: dict[int, int] = {zstd.CompressionParameter.compression_level: 1, zstd.CompressionParameter.checksum_flag: 1}


def backup_path(session_id: str, *name: str) -> str:
    return os.path.join(home(), "originals", session_id, *name)


def backup_ids() -> list[str]:
    return os.listdir(backup_path("")) if os.path.isdir(backup_path("")) else []


@contextmanager
def all_or_nothing(session_id: str, copy_path: str) -> Iterator[None]:
    """If making this copy fails, take away all that was written for it but its stash entries."""
    try:
        write_atomically(own_path("originals", session_id, UNFINISHED), os.fsencode(copy_path), durable=False)
        yield
        os.unlink(backup_path(session_id, UNFINISHED))
    except BaseException:
        for path in _parts_of(session_id, copy_path):
            with suppress(OSError):
                remove(path)
        raise


def abandoned(session_id: str) -> list[str]:
    """All that was written for this copy, unless it has ever appeared."""
    if not os.path.exists(mark := backup_path(session_id, UNFINISHED)):
        return []
    copy_path = os.fsdecode(Path(mark).read_bytes())
    is_ours = os.path.basename(copy_path) == f"{session_id}.jsonl"
    return _parts_of(session_id, copy_path) if is_ours and not os.path.exists(copy_path) else []


def _parts_of(session_id: str, copy_path: str) -> list[str]:
    """The copy, its draft and its folder, then the backup."""
    return [*glob(escape(copy_path.removesuffix(".jsonl")) + "*"), backup_path(session_id)]


def remove(path: str) -> None:
    (shutil.rmtree if os.path.isdir(path) else os.unlink)(path)


@contextmanager
def backing_up(session_id: str) -> Iterator[Callable[[memoryview], None]]:
    """Gives a function to feed bytes to. Another core compresses them while the caller works on them."""
    compressor = zstd.ZstdCompressor(options=_OPTIONS)
    with AtomicFile(own_path("originals", session_id, TRANSCRIPT)) as file, ThreadPoolExecutor(1) as worker:
        job = worker.submit(int)

        def feed(piece: memoryview) -> None:
            nonlocal job
            job.result()
            job = worker.submit(lambda: file.write(compressor.compress(piece)))

        yield feed
        job.result()
        file.write(compressor.flush())


def back_up_folder(folder: str, session_id: str) -> None:
    with AtomicFile(backup_path(session_id, FOLDER)) as file, zstd.ZstdFile(file, "w", options=_OPTIONS) as packed:
        import tarfile

        with tarfile.open(fileobj=packed, mode="w|") as archive:
            archive.add(folder, ".", filter=lambda member: member if member.isfile() or member.isdir() else None)


def write_index(index: Index) -> None:
    """JSON with a line for each removal, so that it can be read and searched."""
    *facts, (_, removed) = msgspec.to_builtins(index).items()
    head = b"".join(b' "%b": %b,\n' % (name.encode(), encode(value)) for name, value in facts)
    text = b'{\n%b "removed": [\n%b\n ]\n}\n' % (head, b",\n".join(b"  " + encode(removal) for removal in removed))
    write_atomically(backup_path(index.session_id, INDEX), text)


def read_index(session_id: str) -> Index | None:
    """What was removed to make this copy. None if it is no copy, or its index is lost."""
    if session_id not in backup_ids():
        return None
    stored = read_object(path := backup_path(session_id, INDEX))
    if isinstance(version := stored.get("format"), int) and version > FORMAT:
        raise CtxtollError(f"{path} was written by a newer ctxtoll.", "Upgrade ctxtoll.")
    try:
        return msgspec.convert(stored, Index)
    except msgspec.ValidationError:
        return None


def read_indexes() -> list[Index]:
    """Newest first."""
    return sorted(filter(None, map(read_index, backup_ids())), key=lambda index: -index.at_ms)


def find_backup(text: str) -> Index:
    """The backup behind a copy, or else the latest of an original, by path, id, prefix or title."""
    wanted = text.strip().casefold()
    if wanted.endswith(".jsonl"):
        wanted = os.path.basename(wanted).removesuffix(".jsonl")
    indexes = read_indexes()
    tests: list[Callable[[str, str], bool]] = [
        lambda session_id, _: session_id.casefold() == wanted,
        lambda session_id, title: session_id.casefold().startswith(wanted) or title.casefold() == wanted,
        lambda _, title: wanted in title.casefold(),
    ]
    for test in tests if wanted else []:
        copies = [index for index in indexes if test(index.session_id, index.title)]
        sources = [index for index in indexes if test(index.source_id, index.source_title)]
        # A copy that was distilled in its turn is both. It is meant as an original if it is gone.
        found = sources if sources and not os.path.exists(sources[0].source_path) else copies or sources
        if len({index.source_id for index in found}) > 1:
            choices = "".join(f"\n  {index.session_id}  {printable(index.title)}" for index in found[:8])
            raise CtxtollError(f"Several backups match {text!r}.", f"Name one by its copy's id:{choices}")
        if found:
            return found[0]
    raise CtxtollError(f"No backup matches {text!r}.", "`ctxtoll stash` lists them.")


def read_original(session_id: str) -> Iterator[bytes]:
    path = backup_path(session_id, TRANSCRIPT)
    try:
        with zstd.ZstdFile(path) as file:
            while chunk := file.read(_CHUNK_BYTES):
                yield chunk
    except (zstd.ZstdError, EOFError) as error:
        raise CtxtollError(f"The backup {path} is damaged: {error}.", "Nothing was changed.") from None


def restore(index: Index, dry_run: bool = False) -> bool:
    """Put the original back byte for byte. Says whether it was missing: one that is there is never written to."""
    target, folder = index.source_path, os.path.splitext(index.source_path)[0]
    if os.path.exists(target):
        with open(target, "rb") as file:
            if all(file.read(len(chunk)) == chunk for chunk in read_original(index.session_id)):
                return False
        raise CtxtollError(f"{target} exists and differs from its backup.", "Move it away, then restore again.")
    if dry_run:
        return True
    os.makedirs(os.path.dirname(target), exist_ok=True)
    with AtomicFile(target) as restored:
        restored.writelines(read_original(index.session_id))
        if os.path.exists(packed := backup_path(index.session_id, FOLDER)) and not os.path.exists(folder):
            _unpack(packed, folder)
    return True


def _unpack(packed: str, folder: str) -> None:
    import tarfile
    from tempfile import TemporaryDirectory

    parent = os.path.dirname(folder)
    try:
        with (
            TemporaryDirectory(".tmp", dir=parent) as draft,
            zstd.ZstdFile(packed) as file,
            tarfile.open(fileobj=file, mode="r|") as archive,
        ):
            archive.extraction_filter = getattr(tarfile, "data_filter", None)  # New in Python 3.11.4.
            for member in archive:
                member.mtime = os.path.getmtime(parent)  # Or the client would delete it as old.
                archive.extract(member, os.path.join(draft, "whole"))
            os.rename(os.path.join(draft, "whole"), folder)
    except (zstd.ZstdError, EOFError, tarfile.TarError) as error:
        raise CtxtollError(f"The backup {packed} is damaged: {error}.", "Delete it to restore the rest.") from None
