"""`ctxtoll` itself: the overview, and the door to the other commands."""

import os
import re
from importlib import import_module

import click

from ctxtoll import __version__
from ctxtoll.cli.options import history_options, json_option
from ctxtoll.cli.running import note_unpriced, on_history, print_json
from ctxtoll.reports.query import Query


class Commands(click.Group):
    """Each file in `commands` is a command, imported only when it is wanted."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        files = os.listdir(os.path.join(os.path.dirname(__file__), "commands"))
        # `import_.py` has its underscore only because Python reserves the word.
        return sorted(
            file[:-3].rstrip("_").replace("_", "-") for file in files if file[0] != "_" and file[-3:] == ".py"
        )

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = cmd_name.replace("-", "_") + "_" * (cmd_name == "import")
        command: click.Command = import_module(f"ctxtoll.cli.commands.{module}").command
        command.name = cmd_name
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            # It quotes a misplaced argument, which may be a database's URL with its password.
            masked, secrets = re.subn(r"(?<=://)\S+(?=@)|(?<=password=)\S+", "***", error.format_message())
            if secrets:
                raise click.UsageError(masked, error.ctx) from None
            raise


@click.group(
    cls=Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@history_options
@json_option
@click.version_option(__version__)
@click.pass_context
def root(ctx: click.Context, query: Query, as_json: bool) -> None:
    """Show, explain and cut what Claude Code's context costs.

    With no command, show what you spent, what is running and what to do first.

    \b
    Examples:
      ctxtoll
      ctxtoll --demo
    """
    if ctx.invoked_subcommand:
        if as_json or query != Query():
            raise click.UsageError(f"Put options after the command: ctxtoll {ctx.invoked_subcommand} ...")
        return
    from ctxtoll.reports.overview import overview

    report = on_history(lambda history: overview(history, query), query)
    note_unpriced(report.unpriced_models)
    if as_json:
        print_json(report)
    elif report.history_starts or report.now.sessions:
        from ctxtoll.terminal.overview import draw_overview

        draw_overview(report)
