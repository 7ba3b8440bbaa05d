import sys

import click

from ctxtoll.cli.options import json_option
from ctxtoll.cli.running import note, print_json
from ctxtoll.core.units import count
from ctxtoll.ingest.otlp import import_otlp
from ctxtoll.store.ledger import use_ledger

_PROBLEMS_SHOWN = 10


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, allow_dash=True))
@json_option
def command(paths: tuple[str, ...], as_json: bool) -> None:
    """Read saved OTLP files into the ledger.

    Give files or folders of JSON or protobuf, gzipped or not, or - for stdin. A request counts once however often
    it is imported.

    \b
    Example:
      ctxtoll import collector/logs.jsonl
    """
    result = use_ledger(lambda ledger: import_otlp(ledger, paths), note)
    if as_json:
        print_json(result)
    else:
        click.echo(f"{count(result.events, 'request')} in {count(result.files, 'file')}, {result.new_events:,} new.")
    if result.unreadable_events:
        note(f"Left out {count(result.unreadable_events, 'request')} with no believable time or token counts.")
    for problem in result.problems[:_PROBLEMS_SHOWN]:
        note(problem)
    if result.problems:
        note(f"{count(len(result.problems), 'part')} could not be read. All else was imported; repeating is safe.")
        sys.exit(1)
