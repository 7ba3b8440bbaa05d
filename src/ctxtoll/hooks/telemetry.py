"""Starts the receiver when the client needs it and none runs."""

import time

from ctxtoll.core.errors import CtxtollError
from ctxtoll.files.server import is_listening, is_running, telemetry_port
from ctxtoll.install.launch import start_in_background

_PATIENCE_SECONDS = 3


def run(payload: dict[str, object]) -> None:
    if not (port := telemetry_port()) or is_running(port):
        return
    if is_listening(port):
        hint = "Run `ctxtoll enable telemetry --port NUMBER` with a free port."
        raise CtxtollError(f"Another program listens on port {port} and gets the client's telemetry.", hint)
    start_in_background("receiver")
    # A headless run can be over in less time than Python takes to start, and it does not retry on its way out.
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not is_listening(port) and time.monotonic() < deadline:
        time.sleep(0.01)
