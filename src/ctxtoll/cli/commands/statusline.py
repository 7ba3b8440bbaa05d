import click

from ctxtoll.cli.status_line import print_status_line


@click.command()
def command() -> None:
    """Draw the status line from Claude Code's JSON on stdin.

    `ctxtoll install` wires in a quicker way to the same line. This one is for a status line script of your own.
    On any fault it prints a blank line and exits 0.

    \b
    Example:
      echo "$payload" | ctxtoll statusline
    """
    print_status_line()
