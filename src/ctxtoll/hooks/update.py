"""The background update that the pointer starts: the ledger, then the small files that quick hooks rely on."""

import os
import time
from contextlib import ExitStack, suppress
from typing import Any

from ctxtoll.files.lock import Lock
from ctxtoll.files.paths import own_path
from ctxtoll.ingest.history import History, use_history
from ctxtoll.ingest.traces import keep_traces
from ctxtoll.live.budget import publish_budgets
from ctxtoll.live.guard_status import meter_active_sessions
from ctxtoll.reports.replay.sessions import measuring

_KEEP_SECONDS = 30 * 86_400


def run(_: dict[str, Any]) -> None:
    if hasattr(os, "nice"):
        os.nice(10)
    # One waits behind the running update, which may have passed its session by. Any more leave the work to that one.
    with suppress(TimeoutError), ExitStack() as running:
        with Lock(own_path("update-next.lock"), 0):
            running.enter_context(Lock(own_path("update.lock"), 600))
        use_history(_publish)
        _prune_state()


def _publish(history: History) -> None:
    publish_budgets(history)
    meter_active_sessions(history)
    keep_traces(history, measuring())  # Last, as no hook waits for it. `why` and `replay` outlive transcripts by it.


def _prune_state() -> None:
    for entry in list(os.scandir(own_path("state", ""))):
        with suppress(OSError):
            # A lock's time never moves, so it goes only with the state that it protects.
            if entry.is_file() and not entry.name.endswith(".lock") and _is_old(entry):
                os.unlink(entry.path)
                if entry.name.startswith("burn-"):
                    os.unlink(f"{entry.path.removesuffix('.json')}.lock")


def _is_old(entry: os.DirEntry[str]) -> bool:
    return time.time() - entry.stat().st_mtime > _KEEP_SECONDS
