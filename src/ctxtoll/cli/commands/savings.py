import click

from ctxtoll.cli.options import history_options, json_option
from ctxtoll.cli.running import note_unpriced, on_history, print_json
from ctxtoll.reports.query import Query
from ctxtoll.reports.savings import savings


@click.command()
@history_options
@json_option
def command(query: Query, as_json: bool) -> None:
    """Show what ctxtoll saved, net of what it cost.

    Tokens removed, times the requests that followed, at the price paid, less cache rewrites and recalls.

    \b
    Examples:
      ctxtoll savings
      ctxtoll savings --since 7d --project . --json
    """
    report = on_history(lambda history: savings(history, query), query)
    note_unpriced(report.unpriced_models)
    if as_json:
        print_json(report)
    else:
        from ctxtoll.terminal.savings import draw_savings

        draw_savings(report)
