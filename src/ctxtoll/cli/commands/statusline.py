import json
import sys
from contextlib import suppress

import click

from ctxtoll.core.units import now_ms
from ctxtoll.install.faults import record_fault
from ctxtoll.live.statusline import status_line


@click.command()
def command() -> None:
    """Draw the status line from Claude Code's JSON on stdin.

    `ctxtoll install` wires in a quicker way to the same line. This one is for a status line script of your own.
    On any fault it prints a blank line and exits 0.

    \b
    Example:
      echo "$payload" | ctxtoll statusline
    """
    if sys.stdin.isatty():
        raise click.UsageError("This reads Claude Code's JSON on stdin. To get the status line, run: ctxtoll install")
    line = ""
    try:
        line = status_line(json.loads(sys.stdin.buffer.read().decode("utf-8-sig", "replace")), now_ms())
    except Exception as error:
        with suppress(OSError):
            record_fault("statusline", error)
    click.echo(line.encode("utf-8", "replace"))
