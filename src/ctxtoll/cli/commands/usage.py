import click

from ctxtoll.cli.options import history_options, json_option, team_options
from ctxtoll.cli.running import note_unpriced, on_history, print_json
from ctxtoll.core.calendar import WEEKDAYS
from ctxtoll.ingest.history import History
from ctxtoll.reports.query import Query
from ctxtoll.reports.usage import KINDS, Usage, usage
from ctxtoll.store.spend import TEAM_GROUPINGS


@click.command()
@click.argument(
    "kind", type=click.Choice(KINDS + TEAM_GROUPINGS, case_sensitive=False), default="daily", metavar="[KIND]"
)
@team_options
@history_options
@click.option("--breakdown", "-b", is_flag=True, help="Split each row by model.")
@click.option("--order", "-o", type=click.Choice(["asc", "desc"], case_sensitive=False), help="By time, or by cost.")
@click.option("--billing-day", type=click.IntRange(1, 31), metavar="DAY", help="The day on which a month starts.")
@click.option(
    "--start-of-week", type=click.Choice(WEEKDAYS, case_sensitive=False), metavar="DAY", help="Such as sunday."
)
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
def command(
    kind: str,
    query: Query,
    database: str | None,
    breakdown: bool,
    order: str | None,
    billing_day: int | None,
    start_of_week: str | None,
    as_json: bool,
    as_csv: bool,
) -> None:
    """Show where the spend went.

    KIND is daily (the default), weekly, monthly, session, project, branch, model or blocks; with --database also
    member or machine. Each response counts once, at list price. Subagents count towards their session.

    \b
    Examples:
      ctxtoll usage daily --since 7d
      ctxtoll usage session --project . --breakdown
      ctxtoll usage monthly --billing-day 17 --csv
      ctxtoll usage member --since 30d --database postgresql://db.example.com/spend
    """
    if as_json and as_csv:
        raise click.UsageError("Choose --json or --csv, not both.")

    def work(history: History) -> Usage:
        history.config.billing_day = billing_day or history.config.billing_day
        history.config.start_of_week = start_of_week or history.config.start_of_week
        return usage(history, query, kind, breakdown, order)

    report = on_history(work, query, database)
    note_unpriced(report.unpriced_models)
    if as_json:
        print_json(report)
    elif as_csv:
        from ctxtoll.reports.spreadsheet import usage_csv

        click.echo(usage_csv(report).encode(), nl=False)
    elif report.history_starts:
        from ctxtoll.terminal.usage import draw_usage

        draw_usage(report)
