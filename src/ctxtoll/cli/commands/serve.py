import signal
import socket
import threading

import click

from ctxtoll.cli.options import database_option, demo_option
from ctxtoll.cli.running import note, on_history
from ctxtoll.core.errors import CtxtollError
from ctxtoll.files.server import DEFAULT_PORT, HOST, telemetry_port
from ctxtoll.store.ledger import use_ledger
from ctxtoll.web.access import address, one_time_address
from ctxtoll.web.server import claim_port, run_app
from ctxtoll.web.source import Source


@click.command()
@click.option("--open", "opening", is_flag=True, help="Open the dashboard in your browser.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="NUMBER",
    help=f"The port on {HOST}; 0 takes any free one. The default is telemetry's, else {DEFAULT_PORT}.",
)
@database_option
@click.option("--host", default=HOST, metavar="ADDRESS", help="With --database: listen here. Needs a token.")
@click.option(
    "--token",
    envvar="CTXTOLL_TOKEN",
    default="",
    help="With --database: what senders of telemetry must show. Better given as CTXTOLL_TOKEN.",
)
@demo_option
@click.pass_context
def command(ctx: click.Context, opening: bool, port: int | None, database: str | None, host: str, token: str) -> None:
    """Serve the dashboard, and receive the client's telemetry.

    The address that it prints carries the key to the dashboard, so keep it to yourself. After
    `ctxtoll enable telemetry` a server starts by itself, and this command gives you the address of that one.

    With --database it shows a team's spend and floors, and stores telemetry there.

    \b
    Examples:
      ctxtoll serve --open
      ctxtoll serve --demo --open
      ctxtoll serve --database postgresql://db.example.com/spend --port 8080
    """
    source = Source(bool(ctx.meta.get("demo")), database, is_public=bool(database and token.strip()))
    if database is not None:
        port = DEFAULT_PORT if port is None else port
        _vet_team(source, host, port, token := token.strip())
    elif host != HOST or ctx.get_parameter_source("token") == click.core.ParameterSource.COMMANDLINE:
        raise click.UsageError("--host and --token need --database: your own ledger is served to this machine only.")
    else:
        use_ledger(lambda _: None, note)  # A ledger that cannot be used is better refused now than batch by batch.
    if port is None:  # The demo keeps off telemetry's port, and takes no events: it would throw them away.
        port = 0 if source.demo else telemetry_port() or DEFAULT_PORT
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the key and the demo's files are removed.
    with claim_port(port, host, is_own_ledger=not database) as listener:
        if listener:
            _serve(source, listener, host, token, opening)
        else:
            click.echo(f"ctxtoll is already serving at {address(port)}")
            if opening:
                _open(port, HOST)


def _serve(source: Source, listener: socket.socket, host: str, token: str, opening: bool) -> None:
    from ctxtoll.web.app import build_app
    from ctxtoll.web.dashboard import Dashboard
    from ctxtoll.web.keeper import Keeper
    from ctxtoll.web.receiver import Receiver

    receiver = None if source.demo else Receiver(Keeper())
    if source.database:
        from ctxtoll.web.team import TeamReceiver

        receiver = TeamReceiver(source.database, token)
    port = listener.getsockname()[1]
    host = {"": HOST, "0.0.0.0": HOST, "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    click.echo(f"Dashboard: {address(port, host)}")
    note(f"Receiving OTLP at http://{host}:{port}. Ctrl-C stops both." if receiver else "Ctrl-C stops it.")
    if opening:  # Some browsers do not return until they are closed.
        threading.Thread(target=_open, args=[port, host], daemon=True).start()
    run_app(build_app(Dashboard(source, port), receiver), listener)


def _vet_team(source: Source, host: str, port: int, token: str) -> None:
    from ctxtoll.web.team import is_loopback

    if source.demo:
        raise click.UsageError("Choose --demo or --database.")
    if not token and not is_loopback(host):
        hint = "Set CTXTOLL_TOKEN to a long random text, and give it to those who send telemetry."
        raise CtxtollError(f"Listening on {host or 'every address'} needs a token.", hint)
    if not token.isascii():
        raise CtxtollError("The token has letters that an HTTP header cannot carry.", "Use ASCII only.")
    if port == telemetry_port():
        raise CtxtollError(f"Port {port} is for this machine's own telemetry.", "Choose another with --port.")
    on_history(lambda _: None, database=source.database)


def _open(port: int, host: str) -> None:
    import webbrowser

    if not webbrowser.open(one_time_address(port, host)):
        note("No browser could be started. Open the address yourself.")
