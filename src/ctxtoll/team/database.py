"""Connecting, checking the schema's version, and turning the driver's errors into ones that hold no password."""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from ctxtoll.core.errors import CtxtollError
from ctxtoll.files.team import require_driver
from ctxtoll.team.outgoing import label

require_driver()

import psycopg  # noqa: E402
from psycopg import sql as sql  # noqa: E402
from psycopg.conninfo import conninfo_to_dict  # noqa: E402
from psycopg.types.numeric import IntLoader  # noqa: E402

Connection = psycopg.Connection[tuple[Any, ...]]
CLASHES = psycopg.errors.UniqueViolation, psycopg.errors.DeadlockDetected

MIGRATIONS_FOLDER = os.path.join(os.path.dirname(__file__), "migrations")
# Each takes the schema up one version. A released one is never edited: add another.
MIGRATIONS = sorted(name for name in os.listdir(MIGRATIONS_FOLDER) if name.endswith(".sql"))
# The timeout frees the locks of a laptop that fell asleep during a push.
_SETTINGS = """
    SET search_path = ctxtoll; SET jit = off; SET work_mem = '64MB'; SET idle_in_transaction_session_timeout = '2min';
    SET default_transaction_isolation = 'read committed'
"""
_SAFE = "Nothing is lost, and local use goes on."
_HINTS = {
    "53": f"The server is out of space, memory or connections. Free some, then try again. {_SAFE}",
    "42501": "This role may not do that. `team init` and `team add-member` need the owner, with CREATEROLE.",
}


def parse_url(url: str) -> dict[str, Any]:
    """libpq's own complaints quote the URL, and an unescaped password spills into the host or the database's name."""
    try:
        parts: dict[str, Any] = conninfo_to_dict(url.strip())
        for host in parts.get("host", "").split(","):
            if not os.path.isabs(host):
                host.encode("idna")  # As the resolver will, whose error the driver does not catch.
    except (psycopg.Error, ValueError):
        parts = {}
    if (
        not parts
        or "@" in parts.get("host", "") + parts.get("dbname", "")
        or parts.get("port", "").strip("0123456789,")
    ):
        raise CtxtollError(
            "Cannot read the database's URL.",
            "Write postgresql://USER@HOST:PORT/NAME. Put a password in ~/.pgpass or PGPASSWORD, or percent-encode it.",
        )
    return parts


@contextmanager
def connect(url: str) -> Iterator[Connection]:
    parts = parse_url(url)
    usual = {"connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", "10"), "fallback_application_name": "ctxtoll"}
    options: dict[str, Any] = usual | parts | {"client_encoding": "utf8"}
    try:
        with closing(psycopg.connect(autocommit=True, prepare_threshold=None, **options)) as connection:
            connection.adapters.register_loader("numeric", IntLoader)  # Every sum is of whole numbers.
            connection.execute(_SETTINGS)
            yield connection
    except psycopg.Error as error:
        reason = " ".join((error.diag.message_primary or str(error)).partition("\n")[0].split()).rstrip(".")
        if password := parts.get("password") or os.environ.get("PGPASSWORD"):
            reason = re.sub(rf"(?<!\w){re.escape(password)}(?!\w)", "***", reason)
        hint = next((hint for state, hint in _HINTS.items() if (error.sqlstate or "").startswith(state)), None)
        hint = hint or f"Check the server, the URL and the password, then try again. {_SAFE}"
        raise CtxtollError(f"Cannot use the team database: {reason}.", hint) from None


def value_of(connection: Connection, query: str, *parameters: object) -> Any:
    return connection.execute(query, parameters or None).fetchall()[0][0]


def schema_version(connection: Connection) -> int:
    """0 where there is no schema yet. A newer one is refused."""
    exists = value_of(connection, "SELECT to_regclass('ctxtoll.schema_version')")
    version: int = value_of(connection, "SELECT version FROM schema_version") if exists else 0
    if version > len(MIGRATIONS):
        raise CtxtollError(
            f"The team database is from a newer ctxtoll: it has schema {version}, and this reads {len(MIGRATIONS)}.",
            f"Upgrade ctxtoll. The database was not changed. {_SAFE}",
        )
    return version


@contextmanager
def open_team(url: str) -> Iterator[Connection]:
    """A connection to a database whose schema is this version's."""
    with connect(url) as connection:
        if (version := schema_version(connection)) < len(MIGRATIONS):
            state = "has an older schema" if version else "is not set up"
            raise CtxtollError(f"The team database {state}.", f"Have its owner run `ctxtoll team init URL`. {_SAFE}")
        yield connection


class Reader:
    """Runs the ledger's reading queries as SQLite would, all on one snapshot, until the connection closes."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def execute(self, query: str, parameters: Sequence[object] = ()) -> psycopg.RawCursor[tuple[Any, ...]]:
        numbers = itertools.count(1)
        numbered = re.sub(r"\?", lambda _: f"${next(numbers)}", query)
        as_stored = [label(value) if isinstance(value, str) else value for value in parameters]
        return psycopg.RawCursor(self._connection).execute(numbered, as_stored)
