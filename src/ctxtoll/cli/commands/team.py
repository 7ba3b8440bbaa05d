import sys

import click
import msgspec

from ctxtoll.cli.options import json_option
from ctxtoll.cli.running import note, on_history, print_json
from ctxtoll.core.errors import CtxtollError
from ctxtoll.core.units import count
from ctxtoll.files.config import load_config
from ctxtoll.files.settings import config_path
from ctxtoll.files.team import machine_name, team_url
from ctxtoll.ingest.history import History


@click.group()
def command() -> None:
    """Keep one ledger for many machines and people, on PostgreSQL.

    A URL is any that libpq takes. Keep its password in ~/.pgpass or PGPASSWORD.

    \b
    Examples:
      ctxtoll team init postgresql://owner@db.example.com/spend
      ctxtoll team push postgresql://spend_ana@db.example.com/spend
      ctxtoll usage member --database postgresql://owner@db.example.com/spend
    """


@command.command()
@click.argument("url")
def init(url: str) -> None:
    """Create or migrate the schema and its roles.

    Run it as the database's owner, and again after each upgrade of ctxtoll.

    \b
    Example:
      ctxtoll team init postgresql://owner@db.example.com/spend
    """
    from ctxtoll.team import admin

    if admin.init(url, load_config().price_table()):
        click.echo("The team database is up to date, and so are the prices in its view.")
    else:
        click.echo("The team database is ready. Next: ctxtoll team add-member URL NAME")


@command.command("add-member")
@click.argument("url")
@click.argument("name")
@click.option("--lead", is_flag=True, help="Let them read everyone's rows.")
@click.option("--replace", is_flag=True, help="Give a member a new password, and these rights. Their rows stay.")
def add_member(url: str, name: str, lead: bool, replace: bool) -> None:
    """Add a member and print their URL.

    \b
    Example:
      ctxtoll team add-member postgresql://owner@db.example.com/spend ana
    """
    from ctxtoll.team import admin

    click.echo(admin.add_member(url, name, lead, replace))
    note(f"Give this URL to {name} alone. Its password is not shown again.")


@command.command()
@click.argument("url", required=False)
@click.option("--machine", metavar="NAME", help="This machine's name in reports. The default is its host name.")
@click.option("--dry-run", is_flag=True, help="Print each row that would be sent, and send none.")
@json_option
def push(url: str | None, machine: str | None, dry_run: bool, as_json: bool) -> None:
    """Send the sessions that are new or have changed.

    Only counts, ids, models, versions and project names are sent. URL defaults to CTXTOLL_TEAM_URL, then to `url` under
    [team] in config.toml. `ctxtoll enable team` pushes at the end of each session.

    \b
    Examples:
      ctxtoll team push --dry-run
      ctxtoll team push postgresql://spend_ci@db.example.com/spend --machine ci
    """
    config = load_config()
    url, name = url or team_url(config), machine or machine_name(config)
    if dry_run:
        return on_history(lambda history: _preview(history, url, name, as_json))
    if not url:
        raise CtxtollError("No team database is named.", f"Pass its URL, or set url under [team] in {config_path()}.")
    from ctxtoll.team.push import push

    merged = on_history(lambda history: push(history.ledger, history.prices, url, name))
    if as_json:
        return print_json({"machine": name, **msgspec.structs.asdict(merged)})
    news = f"{count(merged.new_requests, 'new request')}, {merged.corrected_requests:,} corrected"
    events = f", {count(merged.new_events, 'new event')}" * bool(merged.new_events)
    sent = f"Pushed {count(merged.sessions, 'session')} from {name}: {news}{events}."
    return click.echo(sent if merged.sessions else f"The team database already has everything from {name}.")


def _preview(history: History, url: str | None, machine: str, as_json: bool) -> None:
    from ctxtoll.team.outgoing import as_objects, changed_sessions

    digests = {}
    if url:
        from ctxtoll.team.push import load_digests

        digests = load_digests(url, machine)
    rows = (
        {"table": table, **row}
        for batch in changed_sessions(history.ledger, history.prices, digests)
        for table in batch
        for row in as_objects(table, batch[table])
    )
    if as_json:
        return print_json({"machine": machine, "rows": list(rows)})
    size = 0
    for row in rows:
        sys.stdout.buffer.write(msgspec.json.encode(row) + b"\n")
        size += 1
    sys.stdout.buffer.flush()
    return note(f"{count(size, 'row')} would be sent, under the machine name {machine}. Nothing was sent.")
