"""Finding the `ctxtoll serve` of this user, and where the client sends telemetry. Light enough for hooks to import.

A server holds a lock named after its port for as long as it lives, so it is known without a word to whatever listens.
"""

import os

from ctxtoll.files.lock import Lock
from ctxtoll.files.paths import client_folders, own_path
from ctxtoll.files.state import read_object

HOST = "127.0.0.1"
DEFAULT_PORT = 4318
ENDPOINT_VARIABLE = "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT"


def logs_url(port: int) -> str:
    return f"http://{HOST}:{port}/v1/logs"


def port_of(url: object) -> int | None:
    """The port, if this is an address that `logs_url` gives."""
    port = str(url).removeprefix(f"http://{HOST}:").removesuffix("/v1/logs")
    return int(port) if port.isdecimal() and len(port) < 6 and url == logs_url(int(port)) else None


def telemetry_port() -> int | None:
    """The local port to which the user's settings send the client's events."""
    env = read_object(os.path.join(client_folders()[0], "settings.json")).get("env")
    return port_of(env.get(ENDPOINT_VARIABLE)) if isinstance(env, dict) else None


def server_lock(port: int, wait_seconds: float) -> Lock:
    return Lock(own_path(f"server-{port}.lock"), wait_seconds)


def is_running(port: int) -> bool:
    try:
        with server_lock(port, 0):
            return False
    except TimeoutError:
        return True


def is_listening(port: int) -> bool:
    """Whether any program takes connections there."""
    import socket

    with socket.socket() as probe:
        probe.settimeout(0.2)
        return probe.connect_ex((HOST, port)) == 0
