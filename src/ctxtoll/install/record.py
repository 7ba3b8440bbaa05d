"""What ctxtoll has changed in each of the client's folders, so that it can be taken back."""

import os
from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType

from ctxtoll.core.errors import CtxtollError
from ctxtoll.files.atomic import write_atomically
from ctxtoll.files.paths import home, own_path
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
    path = os.path.join(home(), "installed.json")
    if not os.path.exists(path):
        return _Records()
    with open(path, "rb") as file:
        content = file.read()
    try:
        if msgspec.json.decode(content, type=_Header).format > FORMAT:
            raise CtxtollError(f"{path} was written by a newer ctxtoll.", "Upgrade ctxtoll. Nothing was changed.")
        return msgspec.json.decode(content, type=_Records)
    except msgspec.DecodeError as error:
        hint = "Delete it and run `ctxtoll install`. Your earlier settings are in the backups folder beside it."
        raise CtxtollError(f"{path} is damaged: {error}.", hint) from None


def read_record() -> Record:
    return _read_all().folders.get(os.path.realpath(config_folder()), Record())


def write_record(record: Record) -> None:
    records = _read_all()
    records.folders[os.path.realpath(config_folder())] = record
    write_atomically(own_path("installed.json"), msgspec.json.encode(records))
