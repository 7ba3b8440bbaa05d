import signal
import threading

import click

from ctxtoll.cli.options import demo_option
from ctxtoll.cli.running import note
from ctxtoll.files.server import DEFAULT_PORT, HOST, telemetry_port
from ctxtoll.store.ledger import use_ledger
from ctxtoll.web.access import address, one_time_address
from ctxtoll.web.server import claim_port, run_app


@click.command()
@click.option("--open", "opening", is_flag=True, help="Open the dashboard in your browser.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="NUMBER",
    help=f"The port on {HOST}; 0 takes any free one. The default is telemetry's, else {DEFAULT_PORT}.",
)
@demo_option
@click.pass_context
def command(ctx: click.Context, opening: bool, port: int | None) -> None:
    """Serve the dashboard, and receive the client's telemetry.

    The address that it prints carries the key to the dashboard, so keep it to yourself. After
    `ctxtoll enable telemetry` a server starts by itself, and this command gives you the address of that one.

    \b
    Examples:
      ctxtoll serve --open
      ctxtoll serve --demo --open
    """
    is_demo = bool(ctx.meta.get("demo"))
    if port is None:  # The demo keeps off telemetry's port, and takes no events: it would throw them away.
        port = 0 if is_demo else telemetry_port() or DEFAULT_PORT
    use_ledger(lambda _: None, note)  # A ledger that cannot be used is better refused now than batch by batch.
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the key and the demo's files are removed.
    with claim_port(port) as listener:
        if not listener:
            click.echo(f"ctxtoll is already serving at {address(port)}")
            if opening:
                _open(port)
            return
        from ctxtoll.web.app import build_app
        from ctxtoll.web.dashboard import Dashboard
        from ctxtoll.web.keeper import Keeper
        from ctxtoll.web.receiver import Receiver
        from ctxtoll.web.source import Source

        port = listener.getsockname()[1]
        click.echo(f"Dashboard: {address(port)}")
        note("Ctrl-C stops it." if is_demo else f"Receiving OTLP at http://{HOST}:{port}. Ctrl-C stops both.")
        if opening:  # Some browsers do not return until they are closed.
            threading.Thread(target=_open, args=[port], daemon=True).start()
        run_app(build_app(Dashboard(Source(is_demo), port), None if is_demo else Receiver(Keeper())), listener)


def _open(port: int) -> None:
    import webbrowser

    if not webbrowser.open(one_time_address(port)):
        note("No browser could be started. Open the address yourself.")
