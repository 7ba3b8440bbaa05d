import click

from ctxtoll.cli.options import history_options, json_option
from ctxtoll.cli.running import note, on_history, print_json
from ctxtoll.files.settings import config_path
from ctxtoll.install.autopilot_health import Health
from ctxtoll.reports.holdout import holdout
from ctxtoll.reports.query import Query


@click.group(invoke_without_command=True)
@history_options
@json_option
def command(query: Query, as_json: bool) -> None:
    """Compare sessions with autopilot and those that it left alone.

    Switch it on with `ctxtoll enable autopilot`. With holdout = 0.3 under [autopilot] in config.toml, it leaves three
    in ten new sessions alone.

    \b
    Example:
      ctxtoll autopilot --since 30d
    """
    if click.get_current_context().invoked_subcommand:
        return
    report = on_history(lambda history: holdout(history, query), query)
    if as_json:
        print_json(report)
    elif report.rows:
        from ctxtoll.terminal.holdout import draw_holdout

        draw_holdout(report)
    elif report.share:
        note("No session is in the trial yet. New ones join it while autopilot is on: ctxtoll enable autopilot")
    else:
        note(f"No trial is running. To start one, put holdout = 0.3 under [autopilot] in {config_path()}.")


@command.command()
def retry() -> None:
    """Forget autopilot's faults and failed self-checks, so that it tries again.

    \b
    Example:
      ctxtoll autopilot retry
    """
    Health().forgive()
    click.echo("Autopilot will try again. A client in which it stood down needs a restart or /reload-plugins.")
