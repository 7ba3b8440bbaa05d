"""A change to the settings in a line for each entry. As a diff, an install runs to a few screens."""

import json
from collections.abc import Iterator
from typing import Any

from ctxtoll.install.entries import is_ours
from ctxtoll.install.settings import Settings


def summary(before: Settings, after: Settings) -> list[str]:
    old, new = dict(_entries(before)), dict(_entries(after))
    return [
        f"~ {line}" if line in old and line in new else f"{'+' if line in new else '-'} {line}"
        for line in old | new
        if old.get(line) != new.get(line)
    ]


def _entries(settings: Settings) -> Iterator[tuple[str, Any]]:
    """A line for each, and what else must be the same for it to count as unchanged."""
    for key, value in settings.items():
        if key == "hooks":
            for event, groups in value.items():
                for group in groups:
                    matcher = f" on {group['matcher']}" if "matcher" in group else ""
                    for entry in filter(is_ours, group.get("hooks", [])):
                        yield f"hooks.{event}{matcher}: ctxtoll's {entry.get('args', ['hook'])[-1]}", entry
        elif key == "statusLine":
            yield f"{key}: " + ("ctxtoll's" if is_ours(value) else value["command"]), value
        else:
            for name, held in value.items() if isinstance(value, dict) else [("", value)]:
                for each in held if isinstance(held, list) else [held]:
                    yield f"{key}.{name}".rstrip(".") + f": {json.dumps(each, ensure_ascii=False)}", True
