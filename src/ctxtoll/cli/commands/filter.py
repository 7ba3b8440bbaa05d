import codecs
import sys

import click

from ctxtoll.cli.options import json_option
from ctxtoll.cli.running import note, print_json
from ctxtoll.filter.limits import LONGEST_CHARS
from ctxtoll.filter.preview import preview
from ctxtoll.filter.rules import load_rules


@click.command()
@click.option("--command", "-c", "command_line", default="", metavar="TEXT", help="The command that printed it.")
@click.option("--rules", "list_rules", is_flag=True, help="List the rules and the programs that they know.")
@json_option
def command(command_line: str, list_rules: bool, as_json: bool) -> None:
    """Show what the filter would do to the output on stdin.

    Nothing is stored. `ctxtoll enable filter` applies it in Claude Code.

    \b
    Examples:
      pytest -v 2>&1 | ctxtoll filter --command "pytest -v"
      ctxtoll filter --command make < build.log
    """
    rules = load_rules()
    if list_rules:
        if as_json:
            return print_json({"rules": rules})
        for name, rule in rules.items():
            click.echo(f"{name:16} {', '.join(rule.get('programs', ['(known by its output)']))}")
        return None
    if sys.stdin.isatty():
        raise click.UsageError('Give it output on stdin: pytest -v 2>&1 | ctxtoll filter --command "pytest -v"')
    given = sys.stdin.buffer.read(LONGEST_CHARS + 1)
    if len(given) > LONGEST_CHARS:
        raise click.UsageError(f"The filter leaves output of more than {LONGEST_CHARS // 10**6} MB alone.")
    # PowerShell redirects to UTF-16.
    encoding = "utf-16" if given.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    result = preview(command_line, given.decode(encoding, "replace"), rules)
    if as_json:
        return print_json(result)
    click.echo(f"{result.text}\n".encode() if result.rule else given, nl=False)
    if not result.rule:
        return note(f"Left alone: {result.left_alone}.")
    cut = f"{1 - result.chars_after / result.chars_before:.0%} shorter"
    note(f"Rule {result.rule}: {result.chars_before:,} characters became {result.chars_after:,}, {cut}.")
    if result.chars_sent_without != result.chars_before:
        note(f"Of a successful command this long, the client alone would send about {result.chars_sent_without:,}.")
    return None
