import os
import re
import sys

import click

from ctxtoll.cli.options import demo_option, json_option
from ctxtoll.cli.running import on_history, print_json
from ctxtoll.ingest.history import History, use_history
from ctxtoll.live.watch import Snapshot, watch

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def _seconds(text: str, plain_unit: str) -> float:
    match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhd]?)", text.strip().lower())
    if not match or not float(match[1]):
        raise click.UsageError(f"Cannot read {text!r} as a length of time. Write it as 5s, 30m, 2h or 1d.")
    return float(match[1]) * _UNIT_SECONDS[match[2] or plain_unit]


@click.command()
@click.option("--once", is_flag=True, help="Print once and exit, as in a pipe.")
@click.option("--interval", default="5", metavar="SECONDS", show_default=True, help="Time between looks.")
@click.option(
    "--since", default="30", metavar="MINUTES", show_default=True, help="Also show sessions active this lately."
)
@click.option("--no-color", is_flag=True, help="Draw without colour.")
@json_option
@demo_option
def command(once: bool, interval: str, since: str, no_color: bool, as_json: bool) -> None:
    """Watch every session on this machine, and how fast it burns.

    Burn is in input-equivalents: cost divided by the model's input price.

    \b
    Examples:
      ctxtoll watch
      ctxtoll watch --once --since 2h
    """
    interval_seconds, recent_ms = _seconds(interval, "s"), round(_seconds(since, "m") * 1000)

    def look(history: History) -> Snapshot:
        return watch(history, recent_ms)

    snapshot = on_history(look)
    if no_color:
        os.environ["NO_COLOR"] = "1"
    if as_json:
        print_json(snapshot)
    elif once or not sys.stdout.isatty():
        from ctxtoll.terminal.console import make_console, show
        from ctxtoll.terminal.watch import picture

        console = make_console()
        show(picture(snapshot, console.width), console=console)
    else:
        from ctxtoll.terminal.watch_app import WatchApp

        WatchApp(snapshot, lambda: use_history(look), interval_seconds).run()
