"""Is everything working, and if not, what is the fix?"""

import os
from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct

from ctxtoll.core.errors import CtxtollError
from ctxtoll.core.units import DAY_MS, count
from ctxtoll.files.settings import config_path
from ctxtoll.ingest.history import History, use_history
from ctxtoll.install.checks import check_client, check_faults, check_installation
from ctxtoll.install.client import client_version
from ctxtoll.install.feature import Check
from ctxtoll.reports.verify import hidden_checks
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
    for session in latest:
        path = transcript_path(ledger, session.id)
        if path and not load_threads(ledger, session.id) and _has_replies(path):
            text = f"{path} holds replies that ctxtoll cannot read. The client's format may have changed."
            yield Check("problem", text, "Upgrade ctxtoll.")
            break
    else:
        yield Check("ok", f"Read {count(history.update.transcripts, 'transcript')}, in formats that ctxtoll knows.")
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


def _has_replies(path: str) -> bool:
    if not os.path.exists(path):
        return False
    with open(path, "rb") as file:
        return any(
            b'"role":"assistant"' in line and b"<synthetic>" not in line and line.endswith(b"\n")
            for line in file.readlines(_SAMPLED_BYTES)
        )
