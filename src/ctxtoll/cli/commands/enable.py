from typing import Any

import click

from ctxtoll.cli.other_line import OTHER_LINE_OPTIONS, other_line
from ctxtoll.install.feature import Feature, all_features
from ctxtoll.install.installer import enable
from ctxtoll.install.record import read_record
from ctxtoll.terminal.install import show_features, show_outcome


@click.group(
    invoke_without_command=True, subcommand_metavar="[NAME]", context_settings={"token_normalize_func": str.lower}
)
@click.option("--dry-run", is_flag=True, help="Show the changes and make none.")
@click.pass_context
def command(ctx: click.Context, dry_run: bool) -> None:
    """Switch a feature on, or list the features.

    \b
    Examples:
      ctxtoll enable filter
      ctxtoll enable autopilot --cold-only
    """
    if not ctx.invoked_subcommand:
        show_features(list(read_record().features))


def _add(name: str, feature: Feature) -> None:
    options = [
        click.Option(
            [f"--{option.name.replace('_', '-')}"],
            default=option.default,
            is_flag=option.default is False,
            show_default=True,
            help=option.help,
        )
        for option in feature.options
    ]

    @command.command(
        name,
        params=[*options, *(OTHER_LINE_OPTIONS if name == "statusline" else [])],
        help=f"{feature.summary}\n\n\b\nExample:\n  ctxtoll enable {name}",
    )
    @click.option("--dry-run", is_flag=True, help="Show the changes and make none.")
    @click.pass_context
    def switch_on(
        ctx: click.Context,
        /,
        dry_run: bool,
        replace_statusline: bool = False,
        both_statuslines: bool = False,
        **chosen: Any,
    ) -> None:
        dry_run |= bool(ctx.parent and ctx.parent.params["dry_run"])
        show_outcome(enable(name, chosen, dry_run, other_line(replace_statusline, both_statuslines)), dry_run)


for _name, _feature in all_features().items():
    _add(_name, _feature)
