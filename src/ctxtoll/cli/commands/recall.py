import sys

import click

from ctxtoll.cli.running import note
from ctxtoll.core.units import printable
from ctxtoll.distill.recall import recall


@click.command()
@click.argument("entry_id", metavar="ID")
@click.option("--lines", metavar="FIRST-LAST", help="Only these lines, such as 10-40 or 100-.")
@click.option("--grep", "pattern", metavar="REGEX", help="Only the lines that match.")
@click.option("--numbers", "-n", is_flag=True, help="Put each line's number before it.")
def command(entry_id: str, lines: str | None, pattern: str | None, numbers: bool) -> None:
    """Print exactly what a stub replaced.

    An image is written to a file, and its path is printed.

    \b
    Examples:
      ctxtoll recall 1259df2cced2ea7e
      ctxtoll recall 1259df2cced2ea7e --lines 100-160
      ctxtoll recall 1259df2cced2ea7e --grep "(?i)error" -n
    """
    text = recall(entry_id, lines, pattern, numbers)
    if not text and pattern is not None:
        note("No line matches.")
    elif sys.stdout.isatty():
        click.echo("\n".join(printable(line.expandtabs()) for line in text.removesuffix("\n").split("\n")))
    else:
        # Through UTF-16, so that half an emoji becomes the replacement character.
        click.echo(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode(), nl=False)
