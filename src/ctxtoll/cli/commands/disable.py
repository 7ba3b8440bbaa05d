import click

from ctxtoll.install.installer import disable
from ctxtoll.terminal.install import show_outcome


@click.command()
@click.argument("name")
@click.option("--dry-run", is_flag=True, help="Show the changes and make none.")
def command(name: str, dry_run: bool) -> None:
    """Switch a feature off. It stays off until you enable it.

    \b
    Example:
      ctxtoll disable filter
    """
    show_outcome(disable(name.lower(), dry_run), dry_run)
