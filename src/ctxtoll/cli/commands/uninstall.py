import click

from ctxtoll.cli.running import note
from ctxtoll.files.paths import home
from ctxtoll.install.installer import uninstall
from ctxtoll.terminal.install import show_outcome


@click.command()
@click.option("--dry-run", is_flag=True, help="Show the changes and make none.")
def command(dry_run: bool) -> None:
    """Take ctxtoll out of Claude Code, and restore what it replaced.

    This also undoes `floor fix` and `hidden off`. The ledger and the stash are kept.

    \b
    Example:
      ctxtoll uninstall --dry-run
    """
    show_outcome(uninstall(dry_run), dry_run)
    if not dry_run:
        note(f"Your ledger, stash and backups are kept in {home()}.")
