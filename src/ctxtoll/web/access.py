"""The secret that opens the dashboard. Each server makes its own, and leaves it where only this user can read it."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ctxtoll.core.errors import CtxtollError
from ctxtoll.core.units import MINUTE_MS, now_ms
from ctxtoll.files.atomic import write_atomically
from ctxtoll.files.paths import own_path
from ctxtoll.files.server import HOST
from ctxtoll.files.state import read_object, read_state, write_state

_TICKET_MS = 2 * MINUTE_MS


def _key_path(port: int) -> str:
    return own_path(f"server-{port}.json")


@contextmanager
def new_key(port: int) -> Iterator[None]:
    write_atomically(_key_path(port), json.dumps({"key": secrets.token_urlsafe(24)}).encode(), durable=False)
    try:
        yield
    finally:
        with suppress(FileNotFoundError):
            os.unlink(_key_path(port))


def read_key(port: int) -> str:
    if not isinstance(key := read_object(_key_path(port)).get("key"), str) or not key:
        raise CtxtollError(f"The key of the server on port {port} is lost.", "Stop that server, or use --port 0.")
    return key


def address(port: int, host: str = HOST) -> str:
    """The key goes in the fragment, which a browser sends to no one."""
    return f"http://{host}:{port}/#key={read_key(port)}"


def one_time_address(port: int, host: str = HOST) -> str:
    """For a browser's command line, which every user of the machine can read."""
    ticket = secrets.token_urlsafe(24)
    write_state(f"ticket-{port}", {"ticket": ticket, "until_ms": now_ms() + _TICKET_MS})
    return f"http://{host}:{port}/#ticket={ticket}"


def redeem(port: int, ticket: str) -> bool:
    issued = read_state(f"ticket-{port}")
    if is_good := issued.get("until_ms", 0) > now_ms() and is_same(ticket, issued["ticket"]):
        write_state(f"ticket-{port}", {})
    return bool(is_good)


def is_same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())
