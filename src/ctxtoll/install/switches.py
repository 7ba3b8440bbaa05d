"""Switching a source of hidden spend off or on, in the user's settings so that every kind of client gets it."""

from ctxtoll.core.errors import CtxtollError
from ctxtoll.core.units import now_ms
from ctxtoll.files import journal
from ctxtoll.install.client import UPGRADE, client_version, dotted
from ctxtoll.install.editing import Change, Outcome, changes_by_owner, editing
from ctxtoll.sources.switches import SOURCES, Source, version_of
from ctxtoll.store.hidden import save_switch_time
from ctxtoll.store.ledger import Ledger

SWITCHABLE = [key for key, source in SOURCES.items() if source.settings]

_RESTART = "Restart open sessions, editors and the desktop app for this to take hold."


def source_named(text: str) -> str:
    """The key that this is, or of which it is a telling part: `title`, `agent-summaries`."""
    word = text.strip().lower().replace("-", "_").replace("summaries", "summary").removesuffix("s")
    keys = [key for key in SOURCES if f"_{word}_" in f"_{key}_"]
    if len(keys) != 1:
        raise CtxtollError(f"There is no switch for {text!r}.", f"Choose from {', '.join(SWITCHABLE)}.")
    if instead := SOURCES[keys[0]].instead:
        raise CtxtollError(f"ctxtoll does not switch {keys[0]} on or off.", instead)
    return keys[0]


def is_claimed(key: str) -> bool:
    return f"hidden:{key}" in changes_by_owner()


def switch_off(ledger: Ledger, key: str, dry_run: bool = False) -> Outcome:
    """`hidden verify` counts from now, also if it was off already."""
    source = SOURCES[key]
    warnings = _vet_version(ledger, source)
    with editing(dry_run) as edit:
        edit.claim(f"hidden:{key}", [Change(path, value) for path, value in source.settings])
    edit.outcome.notes += [f"What you lose: {source.lost}.", _RESTART, *warnings]
    if not dry_run:
        save_switch_time(ledger, key, now_ms())
        if edit.outcome.diff:
            journal.record("hidden", name=key, undone=False)
    return edit.outcome


def switch_on(ledger: Ledger, key: str, dry_run: bool = False) -> Outcome:
    source = SOURCES[key]
    with editing(dry_run) as edit:
        edit.claim(f"hidden:{key}", [])
        for path, _ in reversed(source.settings):  # The user may have switched it off by hand.
            if source.is_off(edit.values) and isinstance(holder := edit.get(path[:-1]), dict):
                holder.pop(path[-1], None)
    if edit.outcome.diff:
        edit.outcome.notes.append(_RESTART)
    if not dry_run:
        save_switch_time(ledger, key, None)
        if edit.outcome.diff:
            journal.record("hidden", name=key, undone=True)
    return edit.outcome


def _vet_version(ledger: Ledger, source: Source) -> list[str]:
    """Refuses if the installed client is too old. An editor may bring its own, which only its sessions reveal."""
    if not source.from_version:
        return []
    needed = dotted(source.from_version)
    if (installed := client_version()) and installed < source.from_version:
        raise CtxtollError(
            f"Claude Code {dotted(installed)} has no switch for this: it needs {needed} or later. Nothing was changed.",
            UPGRADE,
        )
    latest = ledger.execute("SELECT version FROM sessions WHERE version <> '' ORDER BY last_ms DESC").fetchone()
    if latest and version_of(latest[0]) < source.from_version:
        return [f"Your latest session ran Claude Code {latest[0]}, which ignores this. Upgrade to {needed} or later."]
    return []
