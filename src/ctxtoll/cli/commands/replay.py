import click

from ctxtoll.cli.options import history_options, json_option
from ctxtoll.cli.running import note, on_history, print_json
from ctxtoll.core.units import count
from ctxtoll.reports.query import Query
from ctxtoll.reports.replay.report import replay


@click.command()
@click.argument("session", required=False)
@history_options
@click.option("--model", metavar="ID", help="Price the policies at this model, such as claude-sonnet-5-6.")
@json_option
def command(session: str | None, query: Query, model: str | None, as_json: bool) -> None:
    """Price each way of saving on your own sessions.

    Recorded sessions run again through a model of the prompt cache, which charges rewrites, summaries, expiry and
    recalls. It cannot judge the quality of answers. SESSION is an id, its prefix, a name or a path.

    \b
    Examples:
      ctxtoll replay --since 30d
      ctxtoll replay --project . --model claude-sonnet-5-6
    """
    report = on_history(lambda history: replay(history, query, session, model), query)
    for one in report.left_out:
        title = "" if one.session_id.startswith(one.name) else f" ({one.name})"
        note(f"Left out {one.session_id}{title}: {one.reason}.")
    if report.estimated:
        note(f"Estimated from sizes alone, as the text is gone: {count(len(report.estimated), 'session')}.")
    if as_json:
        print_json(report)
        return
    from ctxtoll.terminal.replay import draw_replay

    draw_replay(report)
