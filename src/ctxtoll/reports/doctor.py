"""Is everything working, and if not, what is the fix?"""

import os
from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct

from ctxtoll.core.errors import CtxtollError
from ctxtoll.core.reading import Session
from ctxtoll.core.units import DAY_MS, count
from ctxtoll.files.settings import config_path
from ctxtoll.ingest.history import History, use_history
from ctxtoll.install.checks import check_client, check_faults, check_installation
from ctxtoll.install.client import client_version, dotted
from ctxtoll.install.feature import Check
from ctxtoll.install.versions import HOOKS
from ctxtoll.reports.verify import hidden_checks
from ctxtoll.sources.switches import version_of
from ctxtoll.store.sessions import load_sessions, load_skipped_lines, load_threads, transcript_path
from ctxtoll.store.spend import BY_MODEL, Selection, sum_spend

_SAMPLED_SESSIONS = 5
_SAMPLED_BYTES = 4 << 20


class Diagnosis(Struct, frozen=True):
    healthy: bool
    checks: list[Check]


def doctor(project: str) -> Diagnosis:
    """A group of checks that cannot run becomes a problem itself, and the others go on."""
    version = client_version()
    groups: list[Callable[[], Iterable[Check]]] = [
        lambda: check_installation(project, version),
        check_faults,
        lambda: use_history(lambda history: [*_check_history(history), *hidden_checks(history)]),
    ]
    checks = [check_client(version)]
    for group in groups:
        try:
            checks.extend(group())
        except CtxtollError as error:
            checks.append(Check("problem", str(error), error.hint))
        except OSError as error:
            checks.append(Check("problem", f"{error.filename}: {error.strerror}.", "Check that path's permissions."))
    return Diagnosis(all(check.state != "problem" for check in checks), checks)


def _check_history(history: History) -> Iterator[Check]:
    ledger = history.ledger
    latest = sorted(load_sessions(ledger).values(), key=lambda session: -session.last_ms)[:_SAMPLED_SESSIONS]
    yield _check_format(history, latest)
    yield from _check_other_client(history, latest)
    if skipped := load_skipped_lines(ledger):
        text = (
            f"Skipped {count(sum(skipped.values()), 'broken line')}, most in {max(skipped, key=skipped.__getitem__)}."
        )
        yield Check("note", text, "A crash leaves a few. If the number keeps growing, upgrade ctxtoll.")
    for error in history.update.unreadable[:1]:
        yield Check("problem", f"Cannot read {error.filename}: {error.strerror}.", "Check that path's permissions.")
    models = sum_spend(ledger, history.prices, Selection(history.now_ms - 30 * DAY_MS), BY_MODEL)
    if unpriced := [model for (model,), tally in models.items() if tally.unpriced_requests]:
        yield Check("note", f"No price for {', '.join(unpriced)}.", f"Add it under [prices] in {config_path()}.")


def _check_format(history: History, latest: list[Session]) -> Check:
    """The ledger counts the replies whose usage it does not know. Those that it does not know as replies, it cannot."""
    paths = (transcript_path(history.ledger, each.id) for each in latest if not load_threads(history.ledger, each.id))
    if strange := history.update.strange_replies:
        symptom = f"The usual token counts are missing from {count(strange, 'transcript line')}"
    elif path := next((path for path in paths if path and _has_replies(path)), None):
        symptom = f"{path} holds replies that ctxtoll cannot read"
    else:
        return Check("ok", f"Read {count(history.update.transcripts, 'transcript')}, in formats that ctxtoll knows.")
    text = f"{symptom}, so totals are short. The client's format may have changed."
    return Check("problem", text, "Upgrade ctxtoll before the client deletes those transcripts, after 30 days.")


def _check_other_client(history: History, latest: list[Session]) -> Iterator[Check]:
    """An editor or the desktop app brings a client of its own, which only its sessions reveal."""
    recent = [each.version for each in latest if each.version and history.now_ms - each.last_ms < DAY_MS]
    if old := [version for version in recent if () < version_of(version) < HOOKS]:
        text = f"A session of the last day ran Claude Code {old[0]}, too old for ctxtoll's hooks."
        yield Check("note", text, f"Upgrade the editor or app that holds it to {dotted(HOOKS)} or later.")


def _has_replies(path: str) -> bool:
    if not os.path.exists(path):
        return False
    with open(path, "rb") as file:
        return any(
            b'"role":"assistant"' in line and b"<synthetic>" not in line and line.endswith(b"\n")
            for line in file.readlines(_SAMPLED_BYTES)
        )
