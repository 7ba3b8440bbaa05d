"""ctxtoll's hooks and status line in the settings. They are known by their command, so none outlives a lost record."""

import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from ctxtoll.install.editing import Edit
from ctxtoll.install.feature import Hook, Wiring
from ctxtoll.install.launch import MARK, hook_argv
from ctxtoll.install.settings import Settings

OtherLine = Literal["keep", "replace", "both"]

OTHER_LINE_FLAGS = "`ctxtoll install --replace-statusline` for ctxtoll's alone, or `--both-statuslines` for both"


def is_ours(entry: object) -> bool:
    return isinstance(entry, dict) and MARK in f"{entry.get('command')} {entry.get('args')}"


def shell_line(argv: Sequence[str], windows: bool = sys.platform == "win32") -> str:
    """On Windows the client uses Git Bash or PowerShell, whichever it finds, so the line must suit both."""
    if not windows:
        return shlex.join(argv)

    def quoted(word: str, first: bool) -> str:
        if not first and "'" not in word:
            return shlex.quote(word)
        # PowerShell takes a word that opens with a quote for a whole string, so only the awkward parts are quoted.
        return re.sub(r"'|[^\w/:.'-]+", lambda part: '"\'"' if part[0] == "'" else f"'{part[0]}'", word)

    return " ".join(quoted(word, place == 0) for place, word in enumerate(argv))


def our_hooks(settings: Settings) -> Iterator[tuple[str, str, list[str]]]:
    """The event, matcher and command line of each. The line ends in the hook's name."""
    for event, groups in settings.get("hooks", {}).items():
        for group in groups:
            for entry in filter(is_ours, group.get("hooks", [])):
                argv = [str(word) for word in (entry.get("command"), *entry.get("args", []))]
                yield event, str(group.get("matcher", "")), argv


def wire_hooks(edit: Edit, hooks: Sequence[Hook]) -> None:
    """Make `hooks` all of ours. An entry that is already right keeps its place."""
    missing = [(hook.event, _group(hook)) for hook in dict.fromkeys(hooks)]
    emptied = []
    for event, groups in edit.values.get("hooks", {}).items():
        for group in list(groups):
            if (event, group) in missing:
                missing.remove((event, group))
            elif any(map(is_ours, group.get("hooks", []))):
                group["hooks"] = [entry for entry in group["hooks"] if not is_ours(entry)]
                if not group["hooks"]:
                    groups[:] = [other for other in groups if other is not group]
                    emptied.append(event)
    for event, group in missing:
        (edit.values["hooks"][event] if event in emptied else edit.container(("hooks", event), list)).append(group)
    for event in emptied:
        edit.prune(("hooks", event))


def _group(hook: Hook) -> dict[str, Any]:
    program, *arguments = hook_argv(hook.name)
    entry = {"type": "command", "command": program, "args": arguments, "timeout": hook.timeout_seconds}
    return ({"matcher": hook.matcher} if hook.matcher else {}) | {"hooks": [entry]}


def wire_status_line(edit: Edit, wiring: Wiring | None, other_line: OtherLine) -> None:
    record, present = edit.record, edit.values.get("statusLine")
    foreign = present and not is_ours(present)
    if not wiring:
        if is_ours(present) and record.other_status_line:
            edit.values["statusLine"] = record.other_status_line
        elif is_ours(present):
            del edit.values["statusLine"]
    if not wiring or (foreign and other_line == "keep"):
        record.other_status_line, record.both_status_lines = None, False
        return
    if foreign:
        record.other_status_line, present = present, None
    if other_line != "keep":
        record.both_status_lines = other_line == "both" and bool(record.other_status_line)
    command = shell_line(hook_argv("both_lines" if record.both_status_lines else wiring.status_line))
    refresh = {"refreshInterval": wiring.refresh_seconds} if wiring.refresh_seconds else {}
    # What the user has tuned on our line, such as its padding, stays.
    edit.values["statusLine"] = (
        {"type": "command", "command": command} | refresh | (present or {}) | {"command": command}
    )
