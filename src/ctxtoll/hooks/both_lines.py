"""The user's own status line, with ctxtoll's below it. Either shows even if the other fails."""

import json
import os
import subprocess
from contextlib import suppress

from ctxtoll.files.paths import client_folders, install_record_paths
from ctxtoll.files.state import dig, read_object
from ctxtoll.install.faults import record_fault
from ctxtoll.install.launch import shell_argv

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PATIENCE_SECONDS = 4


def run(payload: "dict[str, Any]") -> str:
    lines = []
    for draw in _theirs, _ours:
        try:
            lines.append(draw(payload))
        except Exception as error:
            record_fault("both_lines", error)
    return "\n".join(filter(None, lines))


def _ours(payload: "dict[str, Any]") -> str:
    from ctxtoll.hooks.statusline import run

    return run(payload)


def _theirs(payload: "dict[str, Any]") -> str:
    # Read as plain JSON: the record's own module is too slow to import here.
    records = next(filter(None, map(read_object, install_record_paths())), None)
    if not (line := dig(records, "folders", os.path.realpath(client_folders()[0]), "other_status_line")):
        return ""
    stdin = json.dumps(payload, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
    argv = shell_argv(line["command"])
    with suppress(subprocess.TimeoutExpired):
        done = subprocess.run(argv, input=stdin, capture_output=True, timeout=_PATIENCE_SECONDS, check=False)
        return done.stdout.decode("utf-8", "replace").rstrip("\r\n")
    return ""
