"""The form of a rules file, and how it is checked."""

import re
from typing import Annotated, Any

import msgspec

from ctxtoll.core.errors import CtxtollError

Text = Annotated[str, msgspec.Meta(min_length=1)]


class Rule(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    programs: list[Text] = []
    signs: list[Text] = []
    leave_alone: bool = False
    only_when_huge: bool = False
    listing: bool = False
    rewrite: list[tuple[Text, str]] = []
    drop: list[Text] = []
    drop_always: list[Text] = []
    keep: list[Text] = []
    section: str = ""
    section_end: str = ""
    group: str = ""
    line_chars: Annotated[int, msgspec.Meta(ge=40)] | None = None

    def __post_init__(self) -> None:
        self.programs = [program.lower() for program in self.programs]
        try:
            for pattern in *self.drop, *self.drop_always, *self.keep:
                re.compile(f"|{pattern}")  # They are run joined, where a flag such as (?i) cannot stand.
            for pattern, replacement in self.rewrite:
                re.sub(pattern, replacement, "")
            for pattern in self.section, self.section_end, self.group:
                if pattern and re.compile(pattern).groups != 1:
                    raise ValueError(f"{pattern!r} needs exactly one group in parentheses")
        except (re.error, IndexError) as error:
            raise ValueError(f"the pattern {pattern!r} is not valid: {error}") from None
        if bool(self.section) != bool(self.section_end):
            raise ValueError("section and section_end go together")


def read_rule_files(paths: list[str]) -> dict[str, dict[str, Any]]:
    """A later file's rule replaces an earlier one of the same name."""
    rules = {}
    for path in paths:
        where = path
        try:
            with open(path, encoding="utf-8-sig") as file:
                tables = msgspec.toml.decode(file.read())
            for name, table in tables.items():
                where = f"{path}, rule [{name}]"
                rules[name] = msgspec.to_builtins(msgspec.convert(table, Rule))
        except UnicodeDecodeError:
            raise CtxtollError(f"{path} is not UTF-8.", "Save it as UTF-8 and try again.") from None
        except (msgspec.DecodeError, RecursionError) as error:
            raise CtxtollError(f"{where}: {error}.", "Correct it. Until then all output passes unchanged.") from None
    return rules
