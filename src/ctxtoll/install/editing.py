"""The one way to change the client's settings: with a diff, a backup and a record from which to undo."""

import copy
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from ctxtoll.core.errors import CtxtollError
from ctxtoll.files.atomic import write_atomically
from ctxtoll.files.lock import Lock
from ctxtoll.files.paths import own_path
from ctxtoll.install.placed import place
from ctxtoll.install.record import Change, Claim, read_record, write_record
from ctxtoll.install.settings import Settings, read_settings

__all__ = ["Change", "Edit", "Outcome", "change_settings", "changes_by_owner", "editing"]


@dataclass
class Outcome:
    diff: str = ""  # Of the settings. Empty if they stay as they are.
    backup: str = ""
    files: list[str] = field(default_factory=list)  # A line for each other file written or removed.
    notes: list[str] = field(default_factory=list)
    features: list[str] = field(default_factory=list)  # Those that are now on.
    summary: list[str] = field(default_factory=list)  # The diff in brief, where it would be long.


class Edit:
    """The settings and the record, changed in memory until `save`."""

    def __init__(self) -> None:
        self.file = read_settings()
        self.values: Settings = copy.deepcopy(self.file.values)
        self.record = read_record()
        self.placed: dict[Path, str] | None = None  # If set, all the mods and stubs that ctxtoll should have.
        self.outcome = Outcome()
        self._recorded = copy.deepcopy(self.record)

    def get(self, path: Sequence[str]) -> Any:
        value: Any = self.values
        for key in path:
            value = value.get(key, UNSET) if isinstance(value, dict) else UNSET
        return value

    def container(self, path: tuple[str, ...], kind: type) -> Any:
        """The list or object at `path`, made if missing."""
        if not path:
            return self.values
        parent = self.container(path[:-1], dict)
        if parent.get(path[-1]) == kind() and path not in self.record.empty_before:
            self.record.empty_before.append(path)
        found = parent.setdefault(path[-1], kind())
        if not isinstance(found, kind):
            form = "a list" if kind is list else "an object"
            raise CtxtollError(f"{self.file.path}: {'.'.join(path)} must be {form}.", "Nothing was changed.")
        return found

    def prune(self, path: tuple[str, ...]) -> None:
        """Remove the lists and objects along `path` that taking our entries out has emptied."""
        while path and self.get(path) in ([], {}) and path not in self.record.empty_before:
            del self.get(path[:-1])[path[-1]]
            path = path[:-1]

    def claim(self, owner: str, changes: Sequence[Change]) -> None:
        """Make `changes` all that `owner` has changed. What the user already had, or has changed since, is theirs."""
        for claim in [claim for claim in self.record.claims if claim.owner == owner and claim.change not in changes]:
            self._take_back(claim)
        for change in changes:
            current = self.get(change.path)
            if (isinstance(current, list) and change.value in current) if change.add else current == change.value:
                continue
            if change.add:
                self.container(change.path, list).append(change.value)
            else:
                self.container(change.path[:-1], dict)[change.path[-1]] = change.value
            self.record.claims = [claim for claim in self.record.claims if claim.change != change]
            self.record.claims.append(Claim(owner, change, UNSET if change.add else current))

    def _take_back(self, claim: Claim) -> None:
        self.record.claims.remove(claim)
        path, current = claim.change.path, self.get(claim.change.path)
        if claim.change.add:
            if isinstance(current, list) and claim.change.value in current:
                current.remove(claim.change.value)
                self.prune(path)
        elif current == claim.change.value:
            if claim.previous is UNSET:
                del self.get(path[:-1])[path[-1]]
                self.prune(path[:-1])
            else:
                self.get(path[:-1])[path[-1]] = claim.previous

    def new_text(self) -> str | None:
        """Settings that are back where they began get their first bytes back, or no file if they had none."""
        if self.values == self.file.values:
            return self.file.text
        original = self.record.original
        if original is None and not self.values and not os.path.islink(self.file.path):
            return None
        if original:
            with suppress(CtxtollError):  # The backup is the user's to edit or delete.
                first = read_settings(original)
                if first.text is not None and self.file.rendered(first.values) == self.file.rendered(self.values):
                    return first.text
        return self.file.rendered(self.values)

    def save(self, text: str | None) -> None:
        """A crash between the steps leaves a record of more than was changed, which undoing passes over."""
        if text != self.file.text:
            target = os.path.realpath(self.file.path)
            if self.file.text is not None:
                if not os.access(target, os.W_OK):
                    raise PermissionError(0, "it is read-only", target)
                name = f"settings-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}.json"
                self.outcome.backup = own_path("backups", name)
                write_atomically(self.outcome.backup, self.file.text.encode())
            if self.record.original is UNSET:
                self.record.original = self.outcome.backup or None
            dropped = [claim for claim in self._recorded.claims if claim not in self.record.claims]
            other_line = self.record.other_status_line or self._recorded.other_status_line
            write_record(replace(self.record, claims=self.record.claims + dropped, other_status_line=other_line))
            if read_settings().text != self.file.text:
                raise CtxtollError(f"{self.file.path} changed just now, so it was left alone.", "Try again.")
            if text is None:
                os.unlink(target)
            else:
                os.makedirs(os.path.dirname(target), exist_ok=True)
                write_atomically(target, text.encode())
        if not self.record.features and not self.record.claims:
            self.record.original, self.record.empty_before = UNSET, []
        write_record(self.record)


@contextmanager
def editing(dry_run: bool) -> Iterator[Edit]:
    """One ctxtoll at a time. A dry run writes nothing at all, not even the lock."""
    try:
        with ExitStack() as held:
            if not dry_run:
                held.enter_context(Lock(own_path("install.lock"), wait_seconds=30))
            edit = Edit()
            yield edit
            text = edit.new_text()
            edit.outcome.diff = edit.file.diff(text)
            if not dry_run:
                edit.save(text)
            if edit.placed is not None:
                edit.outcome.files = place(edit.placed, dry_run)
    except TimeoutError:
        raise CtxtollError("Another ctxtoll is changing the settings.", "Try again when it has finished.") from None
    except OSError as error:
        hint = "Check its permissions and the free space, then try again. --dry-run shows what to add by hand."
        raise CtxtollError(f"Cannot write {error.filename or 'a file'}: {error.strerror}.", hint) from None


def change_settings(owner: str, changes: Sequence[Change], dry_run: bool = False) -> Outcome:
    """Make `changes` all that `owner` has changed in the user's settings. With none, undo what it changed."""
    with editing(dry_run) as edit:
        edit.claim(owner, changes)
    return edit.outcome


def changes_by_owner() -> dict[str, list[Change]]:
    owners: dict[str, list[Change]] = {}
    for claim in read_record().claims:
        owners.setdefault(claim.owner, []).append(claim.change)
    return owners
