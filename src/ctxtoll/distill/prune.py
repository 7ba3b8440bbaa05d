"""How much the stash and the backups take up, and freeing what no session needs."""

import os
import re
import time
from collections.abc import Iterable, Iterator
from functools import partial

from msgspec import Struct

from ctxtoll.core.errors import CtxtollError
from ctxtoll.core.units import DAY_MS, now_ms
from ctxtoll.distill import originals
from ctxtoll.distill.recall import RECALLED_FOLDER
from ctxtoll.files.paths import client_folders, own_path
from ctxtoll.sources.folders import project_folders, walk_transcripts
from ctxtoll.store import stash

# An entry is stored before the stub that names it, so a recent one may be about to be named.
GRACE_SECONDS = 600
_NAMED = re.compile(rb"%b([0-9a-f]{%d})" % (stash.RECALL.encode(), stash.ID_CHARS))
_HINT_BYTES = len(stash.RECALL) + stash.ID_CHARS


class Backup(Struct, frozen=True):
    session_id: str
    source_id: str
    source_title: str
    at_ms: int
    bytes: int


class Holdings(Struct, frozen=True):
    path: str
    entries: int
    bytes: int
    backups: list[Backup]


class Pruned(Struct):
    """`recent_entries` are named by no session, but too new to go."""

    dry_run: bool
    removed_entries: int = 0
    kept_entries: int = 0
    recent_entries: int = 0
    removed_backups: int = 0
    freed_bytes: int = 0


def holdings() -> Holdings:
    backups = [
        Backup(
            index.session_id,
            index.source_id,
            index.source_title,
            index.at_ms,
            _size(originals.backup_path(index.session_id)),
        )
        for index in originals.read_indexes()
    ]
    folder = os.path.dirname(own_path("stash", ""))
    entries = {entry_id for path in stash.pack_paths() for entry_id in stash.ids_in(path)}
    return Holdings(folder, len(entries), _size(folder), backups)


def prune(backup_days: int | None = None, dry_run: bool = False) -> Pruned:
    """Remove the entries that no session or backup names, and backups older than `backup_days` if that is given."""
    outcome, indexes = Pruned(dry_run), originals.read_indexes()
    unreadable: list[OSError] = []
    paths = {file.path for file in walk_transcripts(project_folders(client_folders()), unreadable)}
    if unreadable:
        raise CtxtollError(f"Could not read {unreadable[0].filename}, which may name entries.", "Nothing was pruned.")
    oldest_ms = -1 if backup_days is None else now_ms() - backup_days * DAY_MS
    # Only its index says where a copy outside the client's folders is, and so which entries that needs.
    kept = [one for one in indexes if one.at_ms > oldest_ms or (one.path not in paths and os.path.exists(one.path))]
    paths.update(path for index in indexes for path in (index.path, index.source_path))
    named = {entry_id for path in paths for entry_id in _named_in(_read(path))}
    named.update(entry_id for index in kept for entry_id in _named_in(originals.read_original(index.session_id)))
    packs = {path: set(stash.ids_in(path)) for path in stash.pack_paths()}
    named = _with_those_they_name(named, packs)

    for path, ids in packs.items():
        unnamed = len(ids - named)
        outcome.kept_entries += len(ids) - unnamed
        if unnamed and _is_recent(path):
            outcome.recent_entries += unnamed
        elif unnamed:
            outcome.removed_entries += unnamed
            outcome.freed_bytes += _prune_pack(path, named, dry_run)
    expired = [originals.backup_path(index.session_id) for index in indexes if index not in kept]
    outcome.removed_backups = len(expired)
    for path in dict.fromkeys([*_leftovers(), *expired]):
        outcome.freed_bytes += _size(path)
        if not dry_run:
            originals.remove(path)
    return outcome


def _prune_pack(path: str, named: set[str], dry_run: bool) -> int:
    """Returns about how many bytes that frees."""
    entries = stash.read_pack(path)
    kept = {entry_id: entry for entry_id, entry in entries.items() if entry_id in named}
    freed = _size(path) * (1 - sum(map(len, kept.values())) / (sum(map(len, entries.values())) or 1))
    if not dry_run:
        # What stays gets a new name, so that a writer who counts on the old pack fails instead of naming a lost entry.
        stash.write_pack(kept)
        os.unlink(path)
    return round(freed)


def _with_those_they_name(named: set[str], packs: dict[str, set[str]]) -> set[str]:
    """Output that the filter shortened and a distillation then removed is a stub within an entry."""
    fresh = named
    while fresh:
        wanted = (path for path, ids in packs.items() if not ids.isdisjoint(fresh))
        entries = (entry for path in wanted for entry_id, entry in stash.read_pack(path).items() if entry_id in fresh)
        fresh = _named_in(entries) - named
        named = named | fresh
    return named


def _named_in(chunks: Iterable[bytes]) -> set[str]:
    named: set[bytes] = set()
    seam = b""
    for chunk in chunks:
        named.update(_NAMED.findall(seam + chunk[:_HINT_BYTES]), _NAMED.findall(chunk))
        seam = chunk[-_HINT_BYTES:]
    return {entry_id.decode() for entry_id in named}


def _read(path: str) -> Iterator[bytes]:
    try:
        with open(path, "rb") as file:
            yield from iter(partial(file.read, 1 << 20), b"")
    except FileNotFoundError:
        return


def _leftovers() -> Iterator[str]:
    """Recalled images, and what a killed run left behind."""
    drafts = [entry for entry in os.scandir(own_path("stash", "")) if entry.name.endswith(".tmp")]
    files = [entry.path for entry in (*os.scandir(own_path(RECALLED_FOLDER, "")), *drafts)]
    for paths in *([path] for path in files), *map(originals.abandoned, originals.backup_ids()):
        if not any(map(_is_recent, paths)):
            yield from paths


def _is_recent(path: str) -> bool:
    return time.time() - os.path.getmtime(path) < GRACE_SECONDS


def _size(path: str) -> int:
    return sum(_size(entry.path) for entry in os.scandir(path)) if os.path.isdir(path) else os.path.getsize(path)
