"""Small JSON files that hooks and reports share. Each can be lost without harm. Light enough for hooks to import."""

import json
import os

from ctxtoll.files.atomic import write_atomically
from ctxtoll.files.paths import home, own_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FORMAT = 1


def read_object(path: str) -> "dict[str, Any]":
    """The file's JSON object, or an empty one if there is none to be had."""
    try:
        with open(path, "rb") as file:
            value = json.loads(file.read())
    except (OSError, ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def dig(value: "Any", *keys: str) -> "Any":
    """The value under the keys, or None wherever the path ends early."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _file_name(name: str) -> str:
    # Names hold ids that the client chose, and an id must never become a path.
    return "".join(char if char.isalnum() or char in "-." else "_" for char in name[:200])


def state_path(name: str) -> str:
    return own_path("state", _file_name(name))


def read_state(name: str) -> "dict[str, Any]":
    """State in another format counts as lost."""
    state = read_object(os.path.join(home(), "state", _file_name(f"{name}.json")))
    return state if state.pop("state_format", FORMAT) == FORMAT else {}


def write_state(name: str, value: "dict[str, Any]") -> None:
    write_atomically(state_path(f"{name}.json"), json.dumps(value | {"state_format": FORMAT}).encode(), durable=False)
