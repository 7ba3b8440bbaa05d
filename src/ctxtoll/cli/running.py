"""What every command does around its work: update the ledger, show progress, give notes, print JSON."""

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import TypeVar

import click
import msgspec

from ctxtoll.core.units import count, printable
from ctxtoll.files.paths import client_folders
from ctxtoll.files.settings import config_path
from ctxtoll.ingest.history import History, use_history
from ctxtoll.ingest.update import Progress
from ctxtoll.reports.query import Query, select
from ctxtoll.store.sessions import load_skipped_lines
from ctxtoll.store.spend import history_span

T = TypeVar("T")

JSON_SCHEMA = 1
_PATIENCE_SECONDS = 0.5


def note(text: str) -> None:
    """Say something on stderr, apart from the result."""
    print("\n".join(map(printable, text.split("\n"))), file=sys.stderr)


def print_json(report: object) -> None:
    document = {"schema": JSON_SCHEMA, **msgspec.to_builtins(report)}
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(document)) + b"\n")
    sys.stdout.buffer.flush()


def on_history(work: Callable[[History], T], query: Query | None = None, database: str | None = None) -> T:
    """Run `work` on the up-to-date ledger, or on a team's `database`, and say what could not be read."""
    asked = query or Query()
    notes: list[str] = []

    def noted(history: History) -> T:
        result = work(history)
        notes.extend(_notes(history, asked))
        return result

    if database is None:
        with ExitStack() as stack:
            result = use_history(noted, note, _late_progress(stack) if sys.stderr.isatty() else None, asked.timezone)
    elif click.get_current_context().meta.get("demo"):
        raise click.UsageError("Choose --demo or --database, not both.")
    else:
        from ctxtoll.reports.team import use_team_history

        result = use_team_history(database, noted, asked.timezone)
    for text in notes:
        note(text)
    return result


def note_unpriced(models: list[str]) -> None:
    if models:
        note(f"No price for {', '.join(models)}: costs leave that out. Add it under [prices] in {config_path()}.")


def _late_progress(stack: ExitStack) -> Progress:
    """Draws a bar only once the wait is long enough to notice."""
    began = time.monotonic()
    bars: list[Progress] = []

    def progress(done: int, total: int) -> None:
        if not bars and time.monotonic() - began > _PATIENCE_SECONDS and done < total:
            from ctxtoll.terminal.progress import progress_bar

            bars.append(stack.enter_context(progress_bar()))
        for bar in bars:
            bar(done, total)

    return progress


def _notes(history: History, query: Query) -> list[str]:
    if history.is_team:
        from ctxtoll.reports.team import team_notes

        notes = team_notes(history, query)
    else:
        notes = _reading_notes(history)
    if query.project and history_span(history.ledger) and select(history, query).projects == ():
        notes.append(f"No project matches {query.project!r}. `ctxtoll usage project` lists them.")
    return notes


def _reading_notes(history: History) -> list[str]:
    notes = []
    if not history_span(history.ledger):
        found = "No requests are recorded yet in" if history.update.transcripts else "No Claude Code transcripts are in"
        notes.append(
            f"{found} {' or '.join(client_folders())}.\n"
            "If they are elsewhere, set CLAUDE_CONFIG_DIR. To see ctxtoll on generated data, run: ctxtoll --demo"
        )
    if strange := history.update.strange_replies:
        lines = count(strange, "transcript line")
        notes.append(f"The usual token counts are missing from {lines}, so totals are short. Run `ctxtoll doctor`.")
    if skipped := load_skipped_lines(history.ledger):
        others = f" and {count(len(skipped) - 1, 'other file')}" if len(skipped) > 1 else ""
        notes.append(f"Skipped {count(sum(skipped.values()), 'broken line')} in {min(skipped)}{others}.")
    if unreadable := history.update.unreadable:
        others = f" Nor {len(unreadable) - 1:,} more." if len(unreadable) > 1 else ""
        notes.append(f"Could not read {unreadable[0].filename}: {unreadable[0].strerror}.{others} Totals may be short.")
    return notes
