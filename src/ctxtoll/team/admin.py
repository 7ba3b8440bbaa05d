"""What the database's owner does: create or migrate the schema, and add members."""

import itertools
import os
import re
import secrets
from urllib.parse import quote, urlencode

from ctxtoll.core.calendar import QUARTER_MS
from ctxtoll.core.errors import CtxtollError
from ctxtoll.core.events import UNATTRIBUTED
from ctxtoll.core.prices import WEB_SEARCH_USD, PriceTable
from ctxtoll.store.hidden import IS_TURN, PARTLY, WHOLE
from ctxtoll.store.writer import IS_LONG
from ctxtoll.team.database import (
    MIGRATIONS,
    MIGRATIONS_FOLDER,
    Connection,
    connect,
    open_team,
    parse_url,
    schema_version,
    sql,
    value_of,
)

_OLDEST_SERVER = 15  # The first whose views can obey their reader's row-level security.
_MAX_ROLE_BYTES = 63
_IS_IN_GROUP = """
    SELECT count(*) FROM pg_auth_members WHERE member = quote_ident(%s)::regrole AND roleid = quote_ident(%s)::regrole
"""
_SHARED_OPTIONS = ("sslmode", "sslnegotiation", "channel_binding", "target_session_attrs", "options")


def _role(connection: Connection, suffix: str) -> str:
    """Roles belong to the whole server, so each bears the name of its database."""
    if len((role := connection.info.dbname + suffix).encode()) > _MAX_ROLE_BYTES:
        raise CtxtollError(f"The role {role} would be over {_MAX_ROLE_BYTES} bytes long.", "Choose a shorter name.")
    return role


def _role_exists(connection: Connection, role: str) -> bool:
    return bool(value_of(connection, "SELECT count(*) FROM pg_roles WHERE rolname = %s", role))


def init(url: str, prices: PriceTable) -> int:
    """Bring the schema up to date in one commit, and say which version it had."""
    with connect(url) as connection, connection.transaction():
        if (server := connection.info.server_version // 10_000) < _OLDEST_SERVER:
            raise CtxtollError(f"The server runs PostgreSQL {server}.", f"Use {_OLDEST_SERVER} or later.")
        connection.execute("SELECT pg_advisory_xact_lock(hashtext('ctxtoll init'))")
        version = schema_version(connection)
        members, leads = _role(connection, ":members"), _role(connection, ":leads")
        for group in members, leads:
            if not _role_exists(connection, group):
                connection.execute(sql.SQL("CREATE ROLE {}").format(sql.Identifier(group)))
        words = {
            "members": sql.Identifier(members),
            "leads": sql.Identifier(leads),
            "leads_name": leads,
            "is_long": sql.SQL(IS_LONG),
            "is_turn": sql.SQL(IS_TURN),
            "quarter_ms": QUARTER_MS,
            "unattributed": UNATTRIBUTED,
            "whole": WHOLE,
            "partly": PARTLY,
        }
        for name in MIGRATIONS[version:]:
            with open(os.path.join(MIGRATIONS_FOLDER, name), encoding="utf-8") as file:
                connection.execute(sql.SQL(file.read()).format(**words))
        grant = sql.SQL("GRANT CONNECT, TEMPORARY ON DATABASE {} TO {}")
        connection.execute(grant.format(sql.Identifier(connection.info.dbname), words["members"]))
        connection.execute("UPDATE schema_version SET version = %s", [len(MIGRATIONS)])
        _save_prices(connection, prices)
    return version


def _save_prices(connection: Connection, prices: PriceTable) -> None:
    connection.execute("DELETE FROM prices")
    with connection.cursor().copy("COPY prices FROM STDIN") as copy:
        for model, fast, us_only, long in itertools.product(prices.models(), (0, 1), (0, 1), (0, 1)):
            if price := prices.find(model):
                rates = price.rates(bool(fast), bool(us_only), bool(long))
                copy.write_row((model, fast, us_only, long, *vars(rates).values(), WEB_SEARCH_USD))


def add_member(url: str, name: str, lead: bool = False, replace: bool = False) -> str:
    """Make the member's role, and return their URL. Its password is kept nowhere else."""
    if not re.fullmatch(r"\w[\w.@-]*", name):  # Not quoted: it may be a URL in the wrong place.
        raise CtxtollError("That is not a member's name.", "Use letters, digits and . _ - @, and put the URL first.")
    with open_team(url) as connection, connection.transaction():
        login, password = _role(connection, f"_{name}"), secrets.token_urlsafe(24)
        members, leads = _role(connection, ":members"), _role(connection, ":leads")
        if exists := _role_exists(connection, login):
            if not value_of(connection, _IS_IN_GROUP, login, members):
                raise CtxtollError(f"The server has a role {login} that is not ctxtoll's.", "Choose another name.")
            if not replace:
                raise CtxtollError(
                    f"{name} is already a member.", "--replace gives them a new URL and ends the old one."
                )
        # Hashed here, so that the server's log of statements cannot hold it.
        hashed = connection.pgconn.encrypt_password(password.encode(), login.encode(), b"scram-sha-256").decode()
        steps = f"{'ALTER' if exists else 'CREATE'} ROLE {{0}} LOGIN PASSWORD {{1}}; GRANT {{2}} TO {{0}}; " + (
            "GRANT {3} TO {0}" if lead else "REVOKE {3} FROM {0}"
        )
        connection.execute(sql.SQL(steps).format(sql.Identifier(login), hashed, *map(sql.Identifier, (members, leads))))
        connection.execute("INSERT INTO members VALUES (%s, %s) ON CONFLICT DO NOTHING", [name, login])
        info = connection.info
        host = f"[{info.host}]" if ":" in info.host else quote(info.host, safe="")
        options = urlencode(
            {key: value for key, value in parse_url(url).items() if key in _SHARED_OPTIONS}, quote_via=quote
        )
        address = f"{host}:{info.port}/{quote(info.dbname, safe='')}?{options}".removesuffix("?")
        return f"postgresql://{quote(login, safe='')}:{password}@{address}"
