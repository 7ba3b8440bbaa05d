import click

from ctxtoll.cli.options import json_option
from ctxtoll.cli.running import print_json
from ctxtoll.distill.prune import holdings, prune
from ctxtoll.terminal.stash import draw_holdings, draw_pruned


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def command(ctx: click.Context, as_json: bool) -> None:
    """Show how much removed text and how many backups ctxtoll keeps.

    \b
    Examples:
      ctxtoll stash
      ctxtoll stash prune --dry-run
    """
    if not ctx.invoked_subcommand:
        (print_json if as_json else draw_holdings)(holdings())


@command.command("prune")
@click.option("--backups", "backup_days", type=click.IntRange(0), metavar="DAYS", help="Also delete backups this old.")
@click.option("--dry-run", "-n", is_flag=True, help="Show what would go and delete nothing.")
@json_option
def prune_command(backup_days: int | None, dry_run: bool, as_json: bool) -> None:
    """Delete what no session or backup names any more.

    \b
    Example:
      ctxtoll stash prune --backups 180
    """
    (print_json if as_json else draw_pruned)(prune(backup_days, dry_run))
