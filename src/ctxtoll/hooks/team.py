"""Pushes to the team database when a session ends. The client waits only for a detached process to be started."""

import time

from ctxtoll.install.launch import start_in_background

# The client writes its total for the session on its way out, which may be after this hook.
_EXIT_SECONDS = 2


def run(payload: dict[str, object]) -> None:
    if payload:
        return start_in_background("team")
    time.sleep(_EXIT_SECONDS)
    from ctxtoll.files.config import load_config
    from ctxtoll.files.team import machine_name, team_url
    from ctxtoll.ingest.history import use_history
    from ctxtoll.team.push import push

    if url := team_url(config := load_config()):
        use_history(lambda history: push(history.ledger, history.prices, url, machine_name(config)))
    return None
