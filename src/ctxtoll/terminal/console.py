"""The look that every screen shares. Strings are never read as markup, so users' names stay text."""

import os
import sys
from collections.abc import Sequence

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from ctxtoll.core.units import printable

_EIGHTHS = " ▏▎▍▌▋▊▉"
_PLAIN = str.maketrans("█▉▊▋▌▍▎▏░─·…×→–▁▂▃▄▅▆▇●○", "#####   .-|~x>-_.:-=+**o")


def make_console(stderr: bool = False) -> Console:
    """Without a terminal it has no colour, and 80 columns unless COLUMNS says otherwise."""
    return Console(
        stderr=stderr,
        markup=False,
        emoji=False,
        highlight=False,
        color_system=None if os.environ.get("NO_COLOR") else "auto",
        width=None if (sys.stderr if stderr else sys.stdout).isatty() or os.environ.get("COLUMNS") else 80,
    )


def show(*parts: RenderableType, console: Console | None = None) -> None:
    """Print each part on its own lines, in plain characters where the output's encoding needs them."""
    console = console or make_console()
    with console.capture() as capture:
        for part in parts:
            console.print(part)
    text = "".join(line.rstrip(" ") + "\n" for line in capture.get().split("\n")[:-1])
    console.file.write(text.translate(_PLAIN) if console.options.ascii_only else text)
    console.file.flush()


def label(text: str, style: str = "") -> Text:
    """A name from the user's files: one line, cut to fit."""
    return Text(printable(text), style, no_wrap=True, overflow="ellipsis")


def heading(title: str, detail: str = "") -> Text:
    return Text.assemble((printable(title), "bold"), (f"  {printable(detail)}" if detail else "", "dim"))


def bar(share: float, width: int, style: str = "cyan", track: bool = False) -> Text:
    """`share` of `width` cells filled. With `track` the rest is drawn too."""
    share = min(max(share, 0), 1)
    if track:
        filled = round(share * width)
        return Text.assemble(("█" * filled, style), ("░" * (width - filled), "dim"), no_wrap=True)
    full, part = divmod(max(round(share * width * 8), share > 0), 8)
    return Text(("█" * full + _EIGHTHS[part].strip()).ljust(width), style, no_wrap=True)


def table(
    headers: Sequence[str],
    rows: Sequence[Sequence[str | Text]],
    width: int,
    drop: Sequence[int] = (),
    least_name: int = 20,
) -> Table:
    """A table that loses columns, not digits.

    A header that starts with `>` is of a column of numbers, and one with `~` of names, which may be cut.
    While it is too wide with names cut to `least_name`, columns go in the order of `drop`. An empty row is a rule.
    """
    cells = [[label(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]
    needs = {
        index: max([len(header.lstrip(">~")), *(row[index].cell_len for row in cells if row)])
        for index, header in enumerate(headers)
    }
    names = [index for index, header in enumerate(headers) if header.startswith("~")]

    def excess(longest_name: int) -> int:
        return sum(2 + (min(need, longest_name) if at in names else need) for at, need in needs.items()) - 2 - width

    for index in drop:
        if excess(least_name) > 0:
            del needs[index]
    longest = next((cut for cut in range(width, 4, -1) if excess(cut) <= 0), 4)
    widths = {index: min(need, longest) if index in names else need for index, need in needs.items()}
    grid = Table(
        box=None, pad_edge=False, header_style="dim", show_header=any(header.lstrip(">~") for header in headers)
    )
    for index, size in widths.items():
        justify_right = headers[index].startswith(">")
        grid.add_column(
            headers[index].lstrip(">~"), justify="right" if justify_right else "left", width=size, no_wrap=True
        )
    for row in cells:
        grid.add_row(*(row[index] if row else Text("─" * size, "dim") for index, size in widths.items()))
    return grid
