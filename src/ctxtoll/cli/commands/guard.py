import click

from ctxtoll.cli.options import json_option
from ctxtoll.cli.running import on_history, print_json
from ctxtoll.core.units import count, printable
from ctxtoll.live import guard_status
from ctxtoll.store.sessions import find_session, name_of


@click.group(invoke_without_command=True)
@click.pass_context
def command(ctx: click.Context) -> None:
    """See, pause or resume the guard against runaway subagents.

    \b
    Examples:
      ctxtoll guard status
      ctxtoll guard pause --minutes 20
    """
    if not ctx.invoked_subcommand:
        ctx.invoke(status)


@command.command()
@json_option
def status(as_json: bool) -> None:
    """Show the limits, each session's standing, trips and budgets.

    \b
    Example:
      ctxtoll guard status --json
    """
    report = on_history(guard_status.guard_status)
    if as_json:
        print_json(report)
    else:
        from ctxtoll.terminal.guard import draw_guard

        draw_guard(report)


@command.command()
@click.option("--minutes", "-m", type=click.IntRange(1, 7 * 24 * 60), default=60, show_default=True, help="How long.")
@click.option("--session", metavar="NAME", help="Only this session: its id, the start of that, or its name.")
def pause(minutes: int, session: str | None) -> None:
    """Lift the limits for a while.

    \b
    Example:
      ctxtoll guard pause --minutes 20 --session 786e8b8b
    """
    found = on_history(lambda history: find_session(history.ledger, session)) if session else None
    guard_status.pause(minutes, found.id if found else None)
    where = f" in {printable(name_of(found))}" if found else ""
    click.echo(f"The guard is paused{where} for {count(minutes, 'minute')}. To end that sooner: ctxtoll guard resume")


@command.command()
def resume() -> None:
    """End a pause, and every consent given.

    \b
    Example:
      ctxtoll guard resume
    """
    guard_status.resume()
    click.echo("The guard's limits hold again in every session.")
