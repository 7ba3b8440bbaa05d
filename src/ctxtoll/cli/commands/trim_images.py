import click

from ctxtoll.cli.commands.distill import dry_run_option, shrink
from ctxtoll.cli.options import json_option


@click.command()
@click.argument("session", required=False)
@dry_run_option
@json_option
def command(session: str | None, dry_run: bool, as_json: bool) -> None:
    """Copy a session without its images.

    This rescues a session that the API rejects for an oversized image. SESSION is a path, an id or its prefix, or a
    name. Each image becomes `[image redacted]` and an id for `ctxtoll recall`.

    \b
    Example:
      ctxtoll trim-images 3f2a
    """
    shrink(session, "images", dry_run, as_json)
