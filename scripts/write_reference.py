"""Write docs/reference.md from each command's --help."""

from pathlib import Path

import click

from ctxtoll.cli.root import root

TARGET = Path(__file__).resolve().parent.parent / "docs" / "reference.md"


def helps(command=root, name="ctxtoll", parent=None):
    context = click.Context(command, parent, name, **command.context_settings | {"terminal_width": 100})
    yield context.command_path, context.get_help()
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from helps(command.get_command(context, name), name, context)


def reference():
    sections = [f"## {path}\n\n```\n{text}\n```\n" for path, text in helps()]
    return "\n".join(["# Reference\n\nEach command's `--help`.\n", *sections])


if __name__ == "__main__":
    TARGET.write_text(reference(), encoding="utf-8", newline="\n")
