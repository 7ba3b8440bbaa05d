"""What ctxtoll has changed in each of the client's folders, so that it can be taken back."""

import os
from pathlib import Path
from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType

from ctxtoll.core.errors import CtxtollError
from ctxtoll.files.atomic import write_atomically
from ctxtoll.files.paths import install_record_paths, own_path
from ctxtoll.install.settings import config_folder

FORMAT = 1


class Change(Struct, frozen=True):
    """Set the setting at `path` to `value`, or with `add`, put `value` in the list there."""

    path: tuple[str, ...]
    value: Any
    add: bool = False


class Claim(Struct):
    owner: str
    change: Change
    previous: Any | UnsetType = UNSET


class Record(Struct):
    features: dict[str, dict[str, Any]] = {}  # Those that are on, with their options.
    declined: list[str] = []  # Disabled by the user, so `install` leaves them off.
    claims: list[Claim] = []
    empty_before: list[tuple[str, ...]] = []  # The user's own empty lists and objects, which outlive our entries.
    other_status_line: dict[str, Any] | None = None
    both_status_lines: bool = False
    original: str | UnsetType | None = UNSET  # The backup from before the first change; None if there was no file.


class _Records(Struct):
    format: int = FORMAT
    folders: dict[str, Record] = {}


class _Header(Struct):
    format: int


def _read_all() -> _Records:
    """From the spare, if the record is gone or damaged."""
    damage = ""
    for path in filter(os.path.exists, install_record_paths()):
        content = Path(path).read_bytes()
        try:
            if msgspec.json.decode(content, type=_Header).format > FORMAT:
                raise CtxtollError(f"{path} was written by a newer ctxtoll.", "Upgrade ctxtoll. Nothing was changed.")
            return msgspec.json.decode(content, type=_Records)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            damage = damage or f"{path} is damaged: {error}."
    if damage:
        raise CtxtollError(damage, "Delete it and run `ctxtoll install`. The backups folder has your earlier settings.")
    return _Records()


def read_record() -> Record:
    return _read_all().folders.get(os.path.realpath(config_folder()), Record())


def write_record(record: Record) -> None:
    """Writes only the copies that differ, so it also mends a lost one."""
    records, folder = _read_all(), os.path.realpath(config_folder())
    if record == Record() and folder not in records.folders:
        return
    records.folders[folder] = record
    content = msgspec.json.encode(records)
    for path in install_record_paths():
        if not os.path.exists(path) or Path(path).read_bytes() != content:
            write_atomically(own_path(path), content)
