from typing import TYPE_CHECKING

import click
import msgspec

from ctxtoll.cli.options import history_options, json_option
from ctxtoll.cli.running import note_unpriced, on_history, print_json
from ctxtoll.ingest.history import History
from ctxtoll.reports.query import Query
from ctxtoll.reports.why.causes import GROUPINGS, Why, why

if TYPE_CHECKING:
    from ctxtoll.reports.why.habits import Habits
    from ctxtoll.reports.why.timeline import Timeline


@click.command()
@click.argument("session", required=False)
@history_options
@click.option("--by", type=click.Choice(list(GROUPINGS), case_sensitive=False), default="cause", help="What a row is.")
@click.option("--habits", "with_habits", is_flag=True, help="Show how your sessions tend to go.")
@click.option(
    "--top", type=click.IntRange(1), default=20, metavar="N", help="How many rows to draw. JSON has them all."
)
@json_option
def command(session: str | None, query: Query, by: str, with_habits: bool, top: int, as_json: bool) -> None:
    """Explain what caused the bill.

    Every dollar goes to what was in the context: a file read early is paid for on each later request.
    SESSION is an id, its prefix, a name or a path, and adds a chart of that session's context.

    \b
    Examples:
      ctxtoll why --since 30d
      ctxtoll why --by file --project .
      ctxtoll why 3f2a
      ctxtoll why --habits
    """

    def work(history: History) -> "tuple[Why, Habits | None, Timeline | None]":
        report = why(history, query, session, by)
        if with_habits:
            from ctxtoll.reports.why.habits import habits

            return report, habits(history, query, session), None
        if session:
            from ctxtoll.reports.why.timeline import timeline

            return report, None, timeline(history, query, session)
        return report, None, None

    report, found_habits, found_timeline = on_history(work, query)
    note_unpriced(report.unpriced_models)
    if as_json:
        print_json(msgspec.structs.asdict(report) | {"habits": found_habits, "timeline": found_timeline})
        return
    from ctxtoll.terminal.why import draw_habits, draw_why

    if found_habits:
        draw_habits(found_habits)
    else:
        draw_why(report, top, found_timeline)
