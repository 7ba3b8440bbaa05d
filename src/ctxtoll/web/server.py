"""Holding the port, with the key that goes with it, and running an app on it."""

import errno
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

from ctxtoll.core.errors import CtxtollError
from ctxtoll.files.server import HOST, server_lock
from ctxtoll.web.access import new_key

if TYPE_CHECKING:
    from starlette.types import ASGIApp


@contextmanager
def claim_port(port: int, host: str = HOST, is_own_ledger: bool = True) -> Iterator[socket.socket | None]:
    """A listening socket, or None if this user's own ledger is already served there. Port 0 takes any free one.

    Connections queue from now on, so claim the port before the slow imports.
    """
    with ExitStack() as stack:
        try:
            if port and is_own_ledger:
                stack.enter_context(server_lock(port, wait_seconds=0.2))
        except TimeoutError:
            listener = None
        else:
            listener = stack.enter_context(_listen(host, port))
            stack.enter_context(new_key(listener.getsockname()[1]))
        yield listener


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        reason = "another program is using it" if error.errno == errno.EADDRINUSE else error.strerror
        hint = "Choose another with --port." if host == HOST else "Check --host and --port."
        raise CtxtollError(f"Cannot listen on port {port}: {reason}.", hint) from None
    # Or each answer, being sent in two pieces, would wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run_app(app: "ASGIApp", listener: socket.socket, is_done: Callable[[], bool] = lambda: False) -> None:
    """Serve until interrupted, or until `is_done`, which is asked every second. Requests in hand are finished."""
    import uvicorn

    async def check() -> None:
        server.should_exit |= is_done()

    config = uvicorn.Config(
        app,
        log_level="warning",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=5,
        callback_notify=check,
        timeout_notify=0,
    )
    server = uvicorn.Server(config)
    with suppress(KeyboardInterrupt):
        server.run([listener])
