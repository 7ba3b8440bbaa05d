"""Opening the ledger: creating, migrating, refusing a newer one, and setting a damaged one aside."""

import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

from ctxtoll.core.errors import CtxtollError
from ctxtoll.files.lock import Lock
from ctxtoll.files.paths import own_path

T = TypeVar("T")
Ledger = sqlite3.Connection

APPLICATION_ID = 0x63747874  # "ctxt"
_MIGRATIONS_FOLDER = os.path.join(os.path.dirname(__file__), "migrations")
# Each takes the ledger up one version. A released one is never edited: add another.
MIGRATIONS = sorted(name for name in os.listdir(_MIGRATIONS_FOLDER) if name.endswith(".sql"))
_WAIT_SECONDS = 600


class LedgerTooNewError(CtxtollError):
    pass


class _NotALedgerError(sqlite3.DatabaseError):
    sqlite_errorcode = sqlite3.SQLITE_NOTADB


def ledger_path() -> str:
    return own_path("ledger.sqlite3")


def writing() -> Lock:
    """Held across a whole update, so that two processes do not both read the same gigabyte."""
    return Lock(own_path("ledger.lock"), _WAIT_SECONDS)


def use_ledger(work: Callable[[Ledger], T], notify: Callable[[str], None]) -> T:
    """Run `work` on the ledger. Damage can show at any query; then `work` runs again, on a fresh ledger."""
    path = ledger_path()
    try:
        # SQLite gives its side files the mode of this one.
        if not os.path.exists(path):
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        opened = os.stat(path)
        try:
            return _run(path, work)
        except sqlite3.DatabaseError as error:
            if _primary_code(error) not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise
            with writing():
                if os.path.samestat(opened, os.stat(path)):  # Or another process has seen to it.
                    notify(
                        f"The ledger is damaged ({error}). It was set aside as {_set_aside(path)}, "
                        "and a new one is made from the transcripts that still exist."
                    )
        return _run(path, work)
    except sqlite3.OperationalError as error:
        hint = "Nothing is lost. Check free space, and that you may write to that folder and all its files."
        raise CtxtollError(f"Cannot use the ledger {path}: {error}.", hint) from error


def _primary_code(error: sqlite3.DatabaseError) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _run(path: str, work: Callable[[Ledger], T]) -> T:
    with closing(sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level=None)) as ledger:
        if _version(ledger, path) < len(MIGRATIONS):
            with writing():
                _migrate(ledger, _version(ledger, path))
        # A power cut may then lose the last commits, but whole: cursors go with them, so they are read again.
        ledger.execute("PRAGMA synchronous = NORMAL")
        return work(ledger)


def _version(ledger: Ledger, path: str) -> int:
    application_id, version, tables = ledger.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if version > len(MIGRATIONS):
        raise LedgerTooNewError(
            f"{path} is from a newer ctxtoll: it has schema {version}, and this one reads up to {len(MIGRATIONS)}.",
            "Upgrade ctxtoll. The ledger was not changed.",
        )
    if tables and (application_id != APPLICATION_ID or version < 1):
        raise _NotALedgerError("it is some other database")
    return int(version)


def _migrate(ledger: Ledger, version: int) -> None:
    steps = ""
    for name in MIGRATIONS[version:]:
        with open(os.path.join(_MIGRATIONS_FOLDER, name), encoding="utf-8") as file:
            steps += file.read()
    marks = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {len(MIGRATIONS)};"
    ledger.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; BEGIN; {steps} {marks} COMMIT;")


def _set_aside(path: str) -> str:
    aside = f"{path}.damaged-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
    for suffix in "-wal", "-shm", "":
        if os.path.exists(path + suffix):
            os.replace(path + suffix, aside + suffix)
    os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    return aside
