"""What the installer changed, and what `doctor` found."""

import re
from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from ctxtoll.core.units import count, printable
from ctxtoll.install.editing import Outcome
from ctxtoll.install.feature import Check, all_features
from ctxtoll.install.settings import settings_path
from ctxtoll.terminal.console import make_console, show

_DIFF_STYLES = {"+": "green", "-": "red", "~": "yellow", "@": "dim"}
_INSIDE_A_MOD = r"(skills[/\\]ctxtoll-\w+)[/\\].*"
_MARKS = {"ok": ("ok", "green"), "note": ("note", "yellow"), "problem": ("FAIL", "bold red")}


def show_unwrapped(*lines: Text | str) -> None:
    """A diff, a path or a command must stay whole, to be copied."""
    console = make_console()
    console.soft_wrap = True
    show(*lines, console=console)


def show_outcome(outcome: Outcome, dry_run: bool) -> None:
    changes = [*outcome.diff.splitlines(), *outcome.files]
    if outcome.summary and not dry_run:
        files = dict.fromkeys(re.sub(_INSIDE_A_MOD, r"\1", line) for line in outcome.files)
        changes = [f"In {settings_path()}:", *outcome.summary, *(["Files:", *files] if files else [])]
    lines: list[Text | str] = [Text(printable(line.expandtabs(4)), _DIFF_STYLES.get(line[:1], "")) for line in changes]
    if not changes:
        lines.append("Nothing to change.")
    elif dry_run:
        lines += ["", "This was a dry run: nothing was changed."]
    elif outcome.backup:
        lines += ["", f"Your settings as they were: {printable(outcome.backup)}"]
    show_unwrapped(*lines, *(Text(printable(note), "yellow") for note in outcome.notes))


def show_features(on: Sequence[str]) -> None:
    grid = Table.grid(padding=(0, 2))
    features = all_features()
    for name in sorted(features, key=lambda name: name not in on):
        grid.add_row(Text("on", "green") if name in on else Text("off", "dim"), name, features[name].summary)
    show(
        "",
        grid,
        "",
        Text("Switch: ctxtoll enable NAME, ctxtoll disable NAME. Check: ctxtoll doctor.", "dim"),
    )


def show_checks(checks: Sequence[Check]) -> None:
    lines: list[Text] = []
    for check in checks:
        mark, style = _MARKS[check.state]
        lines.append(Text.assemble((f"{mark:<6}", style), printable(check.text)))
        if check.fix:
            lines.append(Text(f"      {printable(check.fix)}", "cyan"))
    problems = sum(check.state == "problem" for check in checks)
    show_unwrapped(*lines, "", f"{count(problems, 'problem')}." if problems else "No problems.")
