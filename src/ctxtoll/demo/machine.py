"""A whole generated machine: a history, and for the demo some windows that are open now."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from random import Random

from ctxtoll.core.units import DAY_MS, HOUR_MS, MINUTE_MS, now_ms
from ctxtoll.demo.session import Conversation
from ctxtoll.demo.text import NOUNS
from ctxtoll.files.state import write_state

_PROJECTS = ["shop", "shop", "shop", "billing-api", "billing-api", "mobile", "docs-site"]
_MODELS = ["claude-opus-5-6", "claude-opus-5-6", "claude-opus-5-6", "claude-sonnet-5-6", "claude-fable-5-2"]
_TASKS = ["Fix the flaky {} tests", "Move {} to the new API", "Speed up the {} page", "Review the {} branch"]
# Title, project, requests, and minutes since the last one.
_OPEN_WINDOWS = [
    ("Checkout rewrite", "shop", 170, 0),
    ("Invoice rounding bug", "billing-api", 75, 4),
    ("Release notes", "docs-site", 25, 75),
]


def write_history(client_folder: str, total_bytes: int, end_ms: int, days: int, image_bytes: int, seed: int) -> None:
    random = Random(seed)
    while total_bytes > 0:
        cwd = f"/home/demo/{random.choice(_PROJECTS)}"
        session = Conversation(random, cwd, random.choice(_MODELS), 0, image_bytes)
        session.work(min(int(55 * random.lognormvariate(0, 1)) + 2, 900))
        title = random.choice(_TASKS).format(random.choice(NOUNS))
        shift_ms = end_ms - session.at_ms - random.randrange(4 * HOUR_MS, days * DAY_MS)
        total_bytes -= session.save(client_folder, title, shift_ms, closed=True)
        if random.random() < 0.04:
            session.fork()
            session.turn(12)
            total_bytes -= session.save(client_folder, f"{title}, second try", shift_ms, closed=True)


def _open_windows(client_folder: str, at_ms: int) -> None:
    random = Random(2)
    os.makedirs(os.path.join(client_folder, "sessions"))
    for number, (title, project, requests, idle_minutes) in enumerate(_OPEN_WINDOWS):
        session = Conversation(random, f"/home/demo/{project}", _MODELS[0], 0, 3000)
        session.work(requests)
        session.save(client_folder, title, at_ms - idle_minutes * MINUTE_MS - session.at_ms)
        # This very process stands in for each client.
        process = {"pid": os.getpid(), "sessionId": session.id, "status": "idle" if idle_minutes else "busy"}
        with open(os.path.join(client_folder, "sessions", f"{number}.json"), "w", encoding="utf-8") as file:
            json.dump(process, file)
        if number == 0:
            write_state("pointer", {"session_id": session.id, "at_ms": at_ms})
    five_hour = {"used_percentage": 62, "resets_at": (at_ms + 107 * MINUTE_MS) // 1000}
    seven_day = {"used_percentage": 31, "resets_at": (at_ms + 100 * HOUR_MS) // 1000}
    write_state("quota", {"at_ms": at_ms, "five_hour": five_hour, "seven_day": seven_day})


@contextmanager
def demo_machine() -> Iterator[None]:
    """Point this process at a throwaway machine, so that nothing of the user's is read or written."""
    with tempfile.TemporaryDirectory(prefix="ctxtoll-demo-", ignore_cleanup_errors=True) as folder:
        client_folder = os.path.join(folder, "claude")
        os.environ.update(CLAUDE_CONFIG_DIR=client_folder, CTXTOLL_HOME=os.path.join(folder, "ctxtoll"))
        write_history(client_folder, 40_000_000, now_ms(), days=29, image_bytes=3000, seed=1)
        _open_windows(client_folder, now_ms())
        print("This is generated data. Your own is left alone.", file=sys.stderr)
        yield
