"""The installed client: where it is, its version, and the settings in force for a project."""

import os
import re
import shutil
import subprocess
import sys
from typing import Any

from ctxtoll.files.state import dig, read_object
from ctxtoll.install.settings import Settings, settings_path
from ctxtoll.sources.switches import version_of

Version = tuple[int, ...]

UPGRADE = "Upgrade it with `claude update`."
WHERE = "Put `claude` on your PATH, or name it in CTXTOLL_CLAUDE."

_MANAGED_FOLDERS = {"darwin": "/Library/Application Support/ClaudeCode", "win32": "C:/Program Files/ClaudeCode"}


def find_client() -> str | None:
    found = shutil.which(os.path.expanduser(os.environ.get("CTXTOLL_CLAUDE") or "claude"))
    return found and os.path.abspath(found)


def client_env() -> dict[str, str]:
    """ctxtoll takes a list of folders where the client takes one."""
    env = dict(os.environ)
    if env.pop("CLAUDE_CONFIG_DIR", "").strip():
        env["CLAUDE_CONFIG_DIR"] = os.path.dirname(settings_path())
    return env


def run_client(*arguments: str) -> tuple[int, str] | None:
    """The exit status and output of a quick command, or None if the client is missing or does not answer."""
    if not (client := find_client()):
        return None
    try:
        done = subprocess.run(
            [client, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=client_env(),
            timeout=15,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.returncode, (done.stdout + done.stderr).decode("utf-8", "replace")


def client_version() -> Version | None:
    status, output = run_client("--version") or (1, "")
    found = re.search(r"\d+\.\d+\.\d+", output)
    return version_of(found[0]) if found and status == 0 else None


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def client_state() -> dict[str, Any]:
    """`.claude.json`, where the client keeps trusted folders, MCP servers and its remote switches."""
    return read_object(os.path.join(client_env().get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~"), ".claude.json"))


def settings_layers(project: str) -> dict[str, Settings]:
    """Each settings file's values by its path, strongest first. The client skips a broken file, and so does this."""
    paths = (
        os.path.join(_MANAGED_FOLDERS.get(sys.platform, "/etc/claude-code"), "managed-settings.json"),
        os.path.join(project, ".claude", "settings.local.json"),
        os.path.join(project, ".claude", "settings.json"),
        settings_path(),
    )
    return {path: read_object(path) for path in paths}


def in_force(layers: dict[str, Settings], *keys: str) -> tuple[Any, str]:
    """A setting's value and the file that decides it, or None and no file."""
    found = ((dig(values, *keys), path) for path, values in layers.items())
    return next((pair for pair in found if pair[0] is not None), (None, ""))
