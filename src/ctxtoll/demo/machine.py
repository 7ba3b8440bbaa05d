"""Whole generated machines: a plain history of any size, and the demo's month with windows that are open now."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from random import Random

from ctxtoll.core.events import Event
from ctxtoll.core.units import DAY_MS, HOUR_MS, MINUTE_MS, now_ms
from ctxtoll.demo.observed import Observed
from ctxtoll.demo.session import Conversation
from ctxtoll.demo.text import NOUNS
from ctxtoll.files.atomic import write_atomically
from ctxtoll.files.journal import record
from ctxtoll.files.paths import own_path
from ctxtoll.files.state import write_state
from ctxtoll.store.events import store_events
from ctxtoll.store.ledger import use_ledger

_PROJECTS = ["shop", "shop", "shop", "billing-api", "billing-api", "mobile", "docs-site"]
_MODELS = ["claude-opus-5-6", "claude-opus-5-6", "claude-opus-5-6", "claude-sonnet-5-6", "claude-fable-5-2"]
_TASKS = ["Fix the flaky {} tests", "Move {} to the new API", "Speed up the {} page", "Review the {} branch"]
# The demo's story, in days ago: telemetry was turned on, a client update raised the floor, and then came the cures.
_DAYS, _TELEMETRY_DAY, _UPDATE_DAY, _CURE_DAY = 29, 24, 19, 10
_FLOORS = {"shop": 38_000, "billing-api": 31_000, "mobile": 34_000, "docs-site": 25_000}
_UPDATE_TOKENS, _EDITOR_TOKENS, _FIX_TOKENS = 7000, 9000, 11_000
# Title, project, days, requests a day, more after a distillation, and minutes since the last one.
_OPEN_WINDOWS = [
    ("Checkout rewrite", "shop", 3, 110, 95, 0),
    ("Invoice rounding bug", "billing-api", 1, 75, 0, 4),
    ("Release notes", "docs-site", 1, 25, 0, 75),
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


def _begin(random: Random, project: str, model: str, days_ago: int) -> Observed:
    in_editor, updated = random.random() < 0.3, days_ago < _UPDATE_DAY
    floor = _FLOORS[project] + random.randrange(2500) + _EDITOR_TOKENS * in_editor + _UPDATE_TOKENS * updated
    floor -= _FIX_TOKENS * (days_ago < _CURE_DAY)
    client = "claude-vscode" if in_editor else "cli", "2.1.358" if updated else "2.1.341"
    return Observed(random, f"/home/demo/{project}", model, floor, *client)


def _past_days(client_folder: str, at_ms: int) -> Iterator[Event]:
    random = Random(1)
    for days_ago in range(_DAYS, 0, -1):
        for _ in range(1 if days_ago % 7 in (2, 3) else 2):
            session = _begin(random, random.choice(_PROJECTS), random.choice(_MODELS), days_ago)
            session.work(requests := random.randrange(12, 50 if days_ago % 7 in (2, 3) else 115))
            if days_ago < _CURE_DAY and requests > 85:
                session.distil()
                session.work(40)
            shift_ms = at_ms - days_ago * DAY_MS - random.randrange(3 * HOUR_MS)
            shift_ms = min(shift_ms, at_ms - 6 * HOUR_MS - session.at_ms)
            session.save(client_folder, random.choice(_TASKS).format(random.choice(NOUNS)), shift_ms, closed=True)
            if days_ago < _CURE_DAY:
                session.journal(shift_ms)
            if days_ago < _TELEMETRY_DAY:
                yield from session.events(shift_ms)
    fixed_ms = at_ms - _CURE_DAY * DAY_MS + HOUR_MS
    record("floor", tokens_before=45_000, tokens_after=45_000 - _FIX_TOKENS, name="tool-search", at_ms=fixed_ms)


def _open_windows(client_folder: str, at_ms: int) -> Iterator[Event]:
    random = Random(2)
    os.makedirs(os.path.join(client_folder, "sessions"))
    for number, (title, project, days, requests, later_requests, idle_minutes) in enumerate(_OPEN_WINDOWS):
        session = _begin(random, project, _MODELS[0], 0)
        for _ in range(days - 1):
            session.work(requests)
            session.at_ms += 19 * HOUR_MS
        session.work(requests)
        if later_requests:
            session.distil()
            session.work(later_requests)
        shift_ms = at_ms - idle_minutes * MINUTE_MS - session.at_ms
        session.save(client_folder, title, shift_ms)
        session.journal(shift_ms)
        yield from session.events(shift_ms)
        # This very process stands in for each client.
        process = {"pid": os.getpid(), "sessionId": session.id, "status": "idle" if idle_minutes else "busy"}
        write_atomically(os.path.join(client_folder, "sessions", f"{number}.json"), json.dumps(process).encode(), False)
        if number == 0:
            write_state("pointer", {"session_id": session.id, "at_ms": at_ms})
    five_hour = {"used_percentage": 62, "resets_at": (at_ms + 107 * MINUTE_MS) // 1000}
    seven_day = {"used_percentage": 31, "resets_at": (at_ms + 100 * HOUR_MS) // 1000}
    write_state("quota", {"at_ms": at_ms, "five_hour": five_hour, "seven_day": seven_day})


@contextmanager
def demo_machine() -> Iterator[None]:
    """Point this process at a throwaway machine, so that nothing of the user's is read or written."""
    with tempfile.TemporaryDirectory(prefix="ctxtoll-demo-", ignore_cleanup_errors=True) as folder:
        client_folder = os.path.join(os.path.realpath(folder), "claude")
        os.environ.update(CLAUDE_CONFIG_DIR=client_folder, CTXTOLL_HOME=os.path.join(folder, "ctxtoll"))
        events = [*_past_days(client_folder, now_ms()), *_open_windows(client_folder, now_ms())]
        use_ledger(lambda ledger: store_events(ledger, events), print)
        installed = {"format": 1, "folders": {client_folder: {"features": {"guard": {}, "filter": {}}}}}
        write_atomically(own_path("installed.json"), json.dumps(installed).encode(), durable=False)
        print("This is generated data. Your own is left alone.", file=sys.stderr)
        yield
