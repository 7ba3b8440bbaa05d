"""Whether the sources of hidden spend that were switched off have stayed off."""

import os
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from ctxtoll.core.units import count, duration
from ctxtoll.files.paths import client_folders
from ctxtoll.files.server import telemetry_port
from ctxtoll.files.state import read_object
from ctxtoll.ingest.history import History
from ctxtoll.sources.switches import SOURCES, version_of
from ctxtoll.store.hidden import last_heard_ms, load_switch_times, seen_since

if TYPE_CHECKING:
    from ctxtoll.install.feature import Check

State = Literal["came back", "undone", "none seen", "no data"]


class Switch(Struct, frozen=True):
    key: str
    state: State
    failed: bool
    in_settings: bool
    off_ms: int
    requests: int | None  # Since `off_ms`.
    text: str
    fix: str


class Verification(Struct, frozen=True):
    ok: bool
    sources: list[Switch]


def verify(history: History) -> Verification:
    """Covers what `hidden off` switched off, and what the user did by hand, from when they last saved the settings."""
    path = os.path.join(client_folders()[0], "settings.json")
    settings, times = read_object(path), load_switch_times(history.ledger)
    switches = []
    for key, source in SOURCES.items():
        if source.is_off(settings):
            switches.append(_judge(history, key, times.get(key) or int(os.path.getmtime(path) * 1000), True))
        elif key in times and _is_claimed(key):
            switches.append(_judge(history, key, times[key], False))
    return Verification(not any(switch.failed for switch in switches), switches)


def _is_claimed(key: str) -> bool:
    """After `uninstall` it is not, and its setting is meant to be gone."""
    from ctxtoll.install.switches import is_claimed  # Slow to import, and seldom needed.

    return is_claimed(key)


def _judge(history: History, key: str, off_ms: int, in_settings: bool) -> Switch:
    source, again = SOURCES[key], f"`ctxtoll hidden off {key}`"
    seen = seen_since(history.ledger, key, off_ms)
    requests = sum(number for _, number in seen)
    has_data = last_heard_ms(history.ledger) > off_ms
    state: State
    if seen:
        versions = ", ".join(version or "unknown" for version, _ in seen)
        state, text = "came back", f"{count(requests, 'request')} since it was switched off, from client {versions}."
        if any(version and version_of(version) < source.from_version for version, _ in seen):
            fix = f"Upgrade Claude Code to {'.'.join(map(str, source.from_version))} or later, then run {again}."
        elif in_settings:
            fix = f"Restart sessions that were open then, check the project's own settings, and run {again}."
        else:
            fix = f"Its setting is gone. Run {again}."
    elif not in_settings:
        state, text, fix = "undone", "its setting is no longer in force.", f"Run {again}."
    elif has_data:
        state, text, fix = "none seen", "telemetry has reported other requests since it was switched off.", ""
    else:
        state, text = "no data", "it is off in the settings, but no telemetry has come since to show it."
        fix = "Use a new session, then check again." if telemetry_port() else "Run `ctxtoll enable telemetry`."
    failed = state in ("came back", "undone")
    return Switch(key, state, failed, in_settings, off_ms, requests if seen or has_data else None, text, fix)


def hidden_checks(history: History) -> "list[Check]":
    """The lines for `doctor`."""
    from ctxtoll.install.feature import Check

    checks = [
        Check(
            "problem" if switch.failed else "ok" if switch.state == "none seen" else "note",
            f"{switch.key}, {switch.state}: {switch.text}",
            switch.fix,
        )
        for switch in verify(history).sources
    ]
    if heard_ms := last_heard_ms(history.ledger):
        checks.append(Check("ok", f"Telemetry last reported a request {duration(history.now_ms - heard_ms)} ago."))
    elif telemetry_port():
        checks.append(Check("note", "No telemetry has come yet.", "Start a new Claude Code session."))
    return checks
