import click

from ctxtoll.cli.running import note
from ctxtoll.files.server import DEFAULT_PORT, HOST, telemetry_port
from ctxtoll.store.ledger import use_ledger
from ctxtoll.web.server import claim_port, run_app


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="NUMBER",
    help=f"The port on {HOST}; 0 takes any free one. The default is telemetry's, else {DEFAULT_PORT}.",
)
def command(port: int | None) -> None:
    """Receive the client's telemetry (OTLP over HTTP).

    After `ctxtoll enable telemetry` this starts by itself.

    \b
    Example:
      ctxtoll serve --port 4318
    """
    port = (telemetry_port() or DEFAULT_PORT) if port is None else port
    use_ledger(lambda _: None, note)  # A ledger that cannot be used is better refused now than batch by batch.
    with claim_port(port) as listener:
        if not listener:
            click.echo(f"ctxtoll is already serving at http://{HOST}:{port}")
            return
        from ctxtoll.web.app import build_app
        from ctxtoll.web.keeper import Keeper
        from ctxtoll.web.receiver import Receiver

        click.echo(f"Receiving OTLP at http://{HOST}:{listener.getsockname()[1]}")
        note("Ctrl-C stops it.")
        run_app(build_app(Receiver(Keeper())), listener)
