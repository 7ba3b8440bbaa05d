import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from ctxtoll.cli.options import history_options, json_option, team_options
from ctxtoll.cli.running import note, on_history, print_json
from ctxtoll.core.errors import CtxtollError
from ctxtoll.reports.query import Query

if TYPE_CHECKING:
    from ctxtoll.audit.answer import Answer
    from ctxtoll.audit.finding import Finding
    from ctxtoll.audit.probe import Prober
    from ctxtoll.reports.audit import Audit

folder_option = click.option(
    "--project",
    "-p",
    "folder",
    type=click.Path(exists=True, file_okay=False),
    default=".",
    help="The project's folder.",
)
timeout_option = click.option(
    "--timeout", type=click.IntRange(1, 3600), default=30, metavar="SECONDS", help="For each probe. The default is 30."
)


@click.group(invoke_without_command=True)
@team_options
@history_options
@json_option
@click.pass_context
def command(ctx: click.Context, query: Query, database: str | None, as_json: bool) -> None:
    """Show what is in the context before you type, and lower it.

    With no command, report the context at each session's first reply, and what it has cost.

    \b
    Examples:
      ctxtoll floor --since 30d
      ctxtoll floor audit
    """
    if ctx.invoked_subcommand:
        if as_json or database or query != Query():
            raise click.UsageError(f"Put options after the command: ctxtoll floor {ctx.invoked_subcommand} ...")
        if ctx.meta.get("demo"):
            raise click.UsageError(f"floor {ctx.invoked_subcommand} asks your own client, so it has no --demo.")
        return
    from ctxtoll.reports.floor import floor_report

    report = on_history(lambda history: floor_report(history, query), query, database)
    if as_json:
        print_json(report)
    else:
        from ctxtoll.terminal.floor import show_floor

        show_floor(report)


@command.command()
@folder_option
@click.option("--compare", is_flag=True, help="Also measure ENABLE_TOOL_SEARCH unset, false and auto:N.")
@click.option("--auto", type=click.IntRange(0, 100), metavar="N", help="The N of that comparison. The default is 5.")
@click.option("--paid", is_flag=True, help="Measure with one tiny real request per setting. This spends tokens.")
@timeout_option
@json_option
def probe(folder: str, compare: bool, auto: int | None, paid: bool, timeout: int, as_json: bool) -> None:
    """Ask the client for this project's floor, part by part.

    It spends no tokens and leaves no session. It starts your MCP servers and SessionStart hooks, and the project's
    only if you have trusted the folder in Claude Code.

    \b
    Example:
      ctxtoll floor probe --compare
    """
    from ctxtoll.audit.probe import probe

    report = probe(_prober(folder, timeout), 5 if compare and auto is None else auto, paid)
    if as_json:
        print_json(report)
    else:
        from ctxtoll.terminal.audit import show_probe

        show_probe(report)


@command.command()
@folder_option
@timeout_option
@json_option
def audit(folder: str, timeout: int, as_json: bool) -> None:
    """Rank what could leave the floor by its cost a month.

    \b
    Example:
      ctxtoll floor audit --project ~/code/shop
    """
    prober = _prober(folder, timeout)
    report = _audit(prober, prober.ask())
    if as_json:
        print_json(report)
    else:
        from ctxtoll.terminal.audit import show_audit

        show_audit(report)


@command.command()
@click.argument("names", nargs=-1)
@folder_option
@click.option("--yes", "-y", is_flag=True, help="Take every finding that your history supports.")
@click.option("--dry-run", is_flag=True, help="Show the changes and make none.")
@click.option("--undo", is_flag=True, help="Take back the named fixes, or all.")
@timeout_option
@json_option
def fix(names: Sequence[str], folder: str, yes: bool, dry_run: bool, undo: bool, timeout: int, as_json: bool) -> None:
    """Apply the audit's findings, and keep those that lower the floor.

    With no NAMES and no --yes, it asks about each. It changes only your settings.json.

    \b
    Examples:
      ctxtoll floor fix --yes --dry-run
      ctxtoll floor fix tool-search workflows
      ctxtoll floor fix --undo
    """
    from ctxtoll.audit import fix as fixing
    from ctxtoll.terminal.audit import show_fix
    from ctxtoll.terminal.install import show_outcome

    if undo:
        outcome = fixing.undo(names, dry_run)
    else:
        prober = _prober(folder, timeout)
        before = prober.ask()
        chosen = _choose(_audit(prober, before), names, yes or (dry_run and not names), may_ask=not as_json)
        if not dry_run:
            result = fixing.fix(prober, before, chosen)
            return print_json(result) if as_json else show_fix(result)
        outcome = fixing.preview(chosen)
    return print_json(outcome) if as_json else show_outcome(outcome, dry_run)


def _prober(folder: str, timeout: int) -> "Prober":
    from ctxtoll.audit.probe import Prober

    return Prober(os.path.realpath(folder), timeout)


def _audit(prober: "Prober", answer: "Answer") -> "Audit":
    from ctxtoll.reports.audit import audit

    return on_history(lambda history: audit(history, prober, answer))


def _choose(report: "Audit", names: Sequence[str], take_supported: bool, may_ask: bool) -> "list[Finding]":
    from ctxtoll.terminal.audit import finding_block
    from ctxtoll.terminal.console import show

    fixable = {finding.id: finding for finding in report.findings if finding.changes}
    choices = f"The audit offers: {', '.join(fixable)}." if fixable else "The audit offers no fix."
    for name in names:
        if name not in fixable and name not in report.applied:
            raise CtxtollError(f"{name!r} is not a fix here: it is in use, only advice, or unknown.", choices)
    if not report.sessions:
        note("Without a history nothing counts as unused.")
    if names or take_supported or not fixable:
        return [each for each in fixable.values() if each.id in names or (take_supported and each.supported)]
    if not (may_ask and sys.stdin.isatty()):
        raise CtxtollError("Name the fixes to apply, or pass --yes. Nothing was changed.", choices)
    chosen = []
    for finding in fixable.values():
        show("", finding_block(finding))
        chosen += [finding] * click.confirm("Apply it?")
    return chosen
