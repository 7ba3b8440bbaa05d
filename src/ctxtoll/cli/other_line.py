"""The choice of what to do about another status line, which `install` and `enable` share."""

import click

from ctxtoll.install.entries import OtherLine

OTHER_LINE_OPTIONS = [
    click.Option(["--replace-statusline"], is_flag=True, help="Replace another status line until you uninstall."),
    click.Option(["--both-statuslines"], is_flag=True, help="Show ctxtoll's status line below another."),
]


def other_line(replace_statusline: bool, both_statuslines: bool) -> OtherLine:
    if replace_statusline and both_statuslines:
        raise click.UsageError("Choose --replace-statusline or --both-statuslines, not both.")
    return "replace" if replace_statusline else "both" if both_statuslines else "keep"
