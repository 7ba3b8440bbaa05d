"""Options that several commands share, declared once."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from ctxtoll.reports.query import Query


def _enter_demo(ctx: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted and not ctx.resilient_parsing and not ctx.meta.get("demo"):
        from ctxtoll.demo.machine import demo_machine

        ctx.meta["demo"] = True
        ctx.find_root().with_resource(demo_machine())


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
demo_option = click.option(
    "--demo", is_flag=True, expose_value=False, callback=_enter_demo, help="Use generated data and leave yours alone."
)
database_option = click.option("--database", metavar="URL", help="Read a team's database. See `ctxtoll team`.")


def team_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Goes above `history_options`. The command gets `database`, and the rest in its `query`."""
    for name in "machine", "member":
        command = click.option(f"--{name}", metavar="NAME", help=f"With --database: one {name}.")(command)
    return database_option(command)


def history_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options of a report on history, and hand them to the command as `query`."""

    @click.option("--since", "-s", metavar="DAY", help="First day: 2026-12-01, 20261201, or 7d for the last seven.")
    @click.option("--until", "-u", metavar="DAY", help="Last day, included.")
    @click.option("--project", "-p", metavar="NAME", help="One project: its folder's name, or a path such as '.'.")
    @click.option("--timezone", "-z", metavar="ZONE", help="Where days are cut, such as Europe/Paris.")
    @demo_option
    @wraps(command)
    def with_query(*args: Any, **options: Any) -> Any:
        query = Query(**{name: options.pop(name, None) for name in Query.__struct_fields__})
        return command(*args, query=query, **options)

    return with_query
