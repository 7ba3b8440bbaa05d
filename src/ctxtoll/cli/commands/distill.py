import os
import signal
import sys

import click

from ctxtoll.cli.options import json_option
from ctxtoll.cli.running import note, on_history, print_json
from ctxtoll.core.errors import CtxtollError
from ctxtoll.core.units import printable
from ctxtoll.distill import originals
from ctxtoll.distill.choosing import recent_sessions, transcript_of
from ctxtoll.distill.report import Rules
from ctxtoll.distill.session import distill, resume_command
from ctxtoll.terminal.distill import distillation_text

dry_run_option = click.option("--dry-run", "-n", is_flag=True, help="Show what would happen and write nothing.")


@click.command()
@click.argument("session", required=False)
@click.option(
    "--rules",
    type=click.Choice(["deep", "basic"], case_sensitive=False),
    default="deep",
    help="basic shortens every result; deep (the default) folds old calls and leaves the latest turns whole.",
)
@click.option("--restore", is_flag=True, help="Bring the original back from its backup. Name it, or its copy.")
@dry_run_option
@json_option
def command(session: str | None, rules: Rules, restore: bool, dry_run: bool, as_json: bool) -> None:
    """Shrink a session into a new one that keeps every word of the conversation.

    SESSION is a path, an id or its prefix, or a name. Without it, pick from a list. No model is called, the
    original is never changed, and `ctxtoll recall` gets back whatever a stub replaced.

    \b
    Examples:
      ctxtoll distill
      ctxtoll distill 3f2a --dry-run
      ctxtoll distill "fix the checkout" --rules basic
      ctxtoll distill --restore 3f2a
    """
    if restore:
        _restore(session, dry_run, as_json)
    else:
        shrink(session, rules, dry_run, as_json)


def shrink(session: str | None, rules: Rules, dry_run: bool, as_json: bool) -> None:
    path = _pick() if session is None else _path_of(session)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        report = distill(path, rules, dry_run)
    except KeyboardInterrupt:
        raise CtxtollError("Stopped.", "The original is as it was, and no half-written session is left.") from None
    if as_json:
        print_json(report)
    else:
        click.echo(distillation_text(report))


def _path_of(session: str) -> str:
    if os.path.isfile(path := os.path.expanduser(session)):
        return path
    if session.endswith(".jsonl") and os.path.dirname(session):
        raise CtxtollError(f"{session} is not a file.", "Check the path, or run `ctxtoll distill` to pick a session.")
    return on_history(lambda history: transcript_of(history.ledger, session))


def _pick() -> str:
    from ctxtoll.terminal.stash import draw_candidates

    if not (candidates := on_history(lambda history: recent_sessions(history.ledger))):
        raise CtxtollError("There is no session to pick from.", "Name a transcript by its path.")
    draw_candidates(candidates)
    while True:
        print(f"\nWhich session? (1-{len(candidates)}) ", end="", file=sys.stderr, flush=True)
        if not (answer := sys.stdin.readline().strip()):
            raise CtxtollError("No session was picked.", "Type its number, or name it: ctxtoll distill SESSION")
        if answer in map(str, range(1, len(candidates) + 1)):
            return candidates[int(answer) - 1].path
        note("Type a number from the list, or nothing to stop.")


def _restore(session: str | None, dry_run: bool, as_json: bool) -> None:
    if session is None:
        raise CtxtollError("Name the session to restore.", "`ctxtoll stash` lists the backups.")
    index = originals.find_backup(session)
    missing = originals.restore(index, dry_run)
    if as_json:
        print_json({"session_id": index.source_id, "path": index.source_path, "restored": missing and not dry_run})
    else:
        outcome = (
            "Nothing to restore. The original is whole:" if not missing else "Would restore" if dry_run else "Restored"
        )
        click.echo(f"{outcome} {printable(index.source_path)}\n\n  {printable(resume_command(index.source_path))}")
