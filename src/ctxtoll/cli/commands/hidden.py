import sys

import click

from ctxtoll.cli.options import history_options, json_option, team_options
from ctxtoll.cli.running import note, note_unpriced, on_history, print_json
from ctxtoll.ingest.history import use_history
from ctxtoll.reports.hidden import GROUPINGS, hidden_report
from ctxtoll.reports.query import Query
from ctxtoll.reports.verify import verify

_sources_argument = click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
_dry_run_option = click.option("--dry-run", is_flag=True, help="Show the change and make none.")


@click.group(invoke_without_command=True)
@team_options
@history_options
@click.option("--by", type=click.Choice(GROUPINGS, case_sensitive=False), help="Also split it by this.")
@json_option
@click.pass_context
def command(ctx: click.Context, query: Query, database: str | None, by: str | None, as_json: bool) -> None:
    """Show spend that no transcript records, and switch it off.

    The client's own totals give the sum. `ctxtoll enable telemetry` adds the sources.

    \b
    Examples:
      ctxtoll hidden --since 30d --by week
      ctxtoll hidden off agent_summary
      ctxtoll hidden verify
    """
    if ctx.invoked_subcommand:
        if as_json or by or database or query != Query():
            raise click.UsageError(f"Put options after the command: ctxtoll hidden {ctx.invoked_subcommand} ...")
        return
    report = on_history(lambda history: hidden_report(history, query, by), query, database)
    note_unpriced(report.unpriced_models)
    if as_json:
        print_json(report)
    else:
        from ctxtoll.terminal.hidden import draw_hidden

        draw_hidden(report)


@command.command()
@_sources_argument
@_dry_run_option
def off(sources: tuple[str, ...], dry_run: bool) -> None:
    """Switch a source off in Claude Code's settings.

    SOURCE is agent_summary, prompt_suggestion, away_summary or generate_session_title.

    \b
    Example:
      ctxtoll hidden off agent_summary prompt_suggestion
    """
    _switch(sources, False, dry_run)


@command.command()
@_sources_argument
@_dry_run_option
def on(sources: tuple[str, ...], dry_run: bool) -> None:
    """Switch a source on again.

    \b
    Example:
      ctxtoll hidden on agent_summary
    """
    _switch(sources, True, dry_run)


def _switch(sources: tuple[str, ...], wanted: bool, dry_run: bool) -> None:
    from ctxtoll.install.switches import source_named, switch_off, switch_on
    from ctxtoll.terminal.install import show_outcome

    keys = [source_named(text) for text in sources]
    switch = switch_on if wanted else switch_off
    for key in keys:
        outcome = use_history(lambda history: switch(history.ledger, key, dry_run), note)  # noqa: B023
        click.echo(f"{key} {'would be' if dry_run else 'is'} {'on' if wanted else 'off'}.")
        show_outcome(outcome, dry_run)


@command.command("verify")
@json_option
def verify_command(as_json: bool) -> None:
    """Check that what was switched off has stayed off.

    Exits with 1 if a source has come back, or if its setting is gone.

    \b
    Example:
      ctxtoll hidden verify
    """
    report = use_history(verify, note)
    if as_json:
        print_json(report)
    else:
        from ctxtoll.terminal.hidden import draw_verification

        draw_verification(report)
    sys.exit(0 if report.ok else 1)
