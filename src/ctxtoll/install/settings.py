"""The client's `settings.json`: read strictly, and written back in the form that the user keeps it in."""

import difflib
import json
import os
import re
from dataclasses import dataclass
from typing import Any

from ctxtoll.core.errors import CtxtollError
from ctxtoll.files.paths import client_folders

Settings = dict[str, Any]

_LARGEST_BYTES = 16 << 20
_BOM = "\ufeff"
_UNTOUCHED = "Nothing was changed. Correct the file and try again; Claude Code ignores all of it as it is."
_STRING = r'"(?:[^"\\]|\\.)*"'


def config_folder() -> str:
    return client_folders()[0]


def settings_path() -> str:
    return os.path.join(config_folder(), "settings.json")


@dataclass(frozen=True)
class SettingsFile:
    path: str
    text: str | None  # None where there is no file.
    values: Settings

    def rendered(self, values: Settings) -> str:
        """`values` with this file's indent, line ends and byte-order mark."""
        old = self.text or "\n"
        indent = re.search(r'\n([ \t]+)"', old)
        text = json.dumps(values, indent=indent[1] if indent else 2, ensure_ascii=False)
        text = re.sub("[\ud800-\udfff]", lambda lone: f"\\u{ord(lone[0]):04x}", text)
        text += "\n" if old.endswith("\n") else ""
        return (_BOM if old.startswith(_BOM) else "") + (text.replace("\n", "\r\n") if "\r\n" in old else text)

    def diff(self, text: str | None) -> str:
        old, new = ((each or "").lstrip(_BOM).splitlines() for each in (self.text, text))
        return "\n".join(difflib.unified_diff(old, new, self.path, self.path, n=2, lineterm=""))


def read_settings(path: str = "") -> SettingsFile:
    """The user's settings, or those at `path`. What the client would reject is refused, with the line named."""
    path = path or settings_path()
    try:
        with open(path, "rb") as file:
            content = file.read(_LARGEST_BYTES + 1)
        if len(content) > _LARGEST_BYTES:
            raise CtxtollError(f"{path} is larger than {_LARGEST_BYTES >> 20} MB.", _UNTOUCHED)
        text = content.decode("utf-8")
    except FileNotFoundError:
        return SettingsFile(path, None, {})
    except OSError as error:
        raise CtxtollError(f"Cannot read {path}: {error.strerror}.", "Nothing was changed. Check the path.") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise CtxtollError(f"{path}, line {line}: not UTF-8.", "Nothing was changed. Save it as UTF-8.") from None
    return SettingsFile(path, text, parse_settings(text, path))


def parse_settings(text: str, path: str) -> Settings:
    text = text.removeprefix(_BOM)

    def refusal(token: str, reason: str) -> CtxtollError:
        # Strings are matched whole, so that the token is not found inside one.
        at = next((found.start() for found in re.finditer(f"({token})|{_STRING}", text) if found[1]), 0)
        line = text.count("\n", 0, at) + 1
        return CtxtollError(f"{path}, line {line}: {reason}.", _UNTOUCHED)

    def finite(number: str) -> float:
        if abs(value := float(number)) < float("inf"):
            return value
        raise refusal(re.escape(number), f"{number} is not a number that JSON can hold")

    try:
        values = json.loads(text if text.strip() else "{}", parse_constant=finite, parse_float=finite)
    except json.JSONDecodeError as error:
        if text[: error.pos].rstrip().endswith(",") and text[error.pos :].startswith(("}", "]")):
            raise refusal(r",\s*[]}]", "a comma follows the last entry") from None
        raise CtxtollError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).", _UNTOUCHED) from None
    except (ValueError, RecursionError):
        raise refusal(r"\S", "nested too deeply, or holds too long a number") from None
    if not isinstance(values, dict):
        raise refusal(r"\S", "the settings must be a JSON object")
    if wrong := _misshapen(values):
        raise refusal(rf"{re.escape(json.dumps(wrong[0]))}\s*:", f"{wrong[0]} must be {wrong[1]}")
    return values


def _misshapen(values: Settings) -> tuple[str, str] | None:
    """The first key, among those that ctxtoll edits, whose value has the wrong form, and the right form."""
    for key in "hooks", "env", "permissions", "statusLine":
        if not isinstance(values.get(key, {}), dict):
            return key, "an object"
    line = values.get("statusLine", {"type": "command", "command": ""})
    if line.get("type") != "command" or not isinstance(line.get("command"), str):
        return "statusLine", 'an object with "type": "command" and a "command"'
    for key in "allow", "deny":
        if not isinstance(values.get("permissions", {}).get(key, []), list):
            return key, "a list"
    for event, groups in values.get("hooks", {}).items():
        if not isinstance(groups, list) or not all(
            isinstance(group, dict) and isinstance(group.get("hooks", []), list) for group in groups
        ):
            return event, 'a list of objects, each with a list of "hooks"'
    return None
