"""`ctxtoll serve` in the background, for as long as telemetry is on and the client or the dashboard is in use."""

import time

from ctxtoll.files.paths import client_folders
from ctxtoll.files.server import telemetry_port
from ctxtoll.web.server import claim_port, run_app

IDLE_SECONDS = 600


def run(payload: dict[str, object]) -> None:
    if not (port := telemetry_port()):
        return
    with claim_port(port) as listener:
        if not listener:
            return
        from ctxtoll.sources.processes import client_processes
        from ctxtoll.web.app import build_app
        from ctxtoll.web.dashboard import Dashboard
        from ctxtoll.web.keeper import Keeper
        from ctxtoll.web.receiver import Receiver
        from ctxtoll.web.source import Source

        receiver, dashboard = Receiver(Keeper()), Dashboard(Source(), port)

        def is_done() -> bool:
            if time.monotonic() - max(receiver.last_heard, dashboard.last_asked) > IDLE_SECONDS:
                if all(state == "closed" for _, state in client_processes(client_folders()).values()):
                    return True
                receiver.last_heard = time.monotonic()
            return receiver.keeper.is_outdated or telemetry_port() != port

        run_app(build_app(dashboard, receiver), listener, is_done)
