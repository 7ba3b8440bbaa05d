import click

from ctxtoll.cli.other_line import OTHER_LINE_OPTIONS, other_line
from ctxtoll.install.installer import install
from ctxtoll.terminal.install import show_features, show_outcome


@click.command(params=[*OTHER_LINE_OPTIONS])
@click.option("--dry-run", is_flag=True, help="Show the changes and make none.")
def command(dry_run: bool, replace_statusline: bool, both_statuslines: bool) -> None:
    """Put the status line, guard and slash commands into Claude Code.

    Your settings are backed up and merged, never replaced. Run it again to repair or after moving ctxtoll.

    \b
    Examples:
      ctxtoll install --dry-run
      ctxtoll install --both-statuslines
    """
    outcome = install(dry_run, other_line(replace_statusline, both_statuslines))
    show_outcome(outcome, dry_run)
    if not dry_run:
        show_features(outcome.features)
