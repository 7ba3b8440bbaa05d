"""The user's settings for hooks, which have no time to parse and check TOML. Light enough for hooks to import.

The checked settings are kept as a JSON snapshot, made again when `config.toml` or its definition changes.
"""

import os

from ctxtoll.files.paths import home
from ctxtoll.files.state import read_state, write_state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def config_path() -> str:
    return os.path.join(home(), "config.toml")


def _stamp(path: str) -> str:
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def load_settings() -> "dict[str, Any]":
    """`Config` as plain data, with every default. While the file is faulty, the last good settings hold."""
    snapshot = read_state("settings")
    stamp, shape = _stamp(config_path()), _stamp(os.path.join(os.path.dirname(__file__), "config.py"))
    if snapshot.get("shape") != shape:
        snapshot = {}
    if snapshot.get("stamp") != stamp:
        snapshot = {"stamp": stamp, "shape": shape, "settings": _checked(snapshot.get("settings"))}
        try:  # noqa: SIM105, as contextlib is slow to import.
            write_state("settings", snapshot)
        except OSError:
            pass
    settings: dict[str, Any] = snapshot["settings"]
    return settings


def _checked(last_good: object) -> object:
    import msgspec

    from ctxtoll.core.errors import CtxtollError
    from ctxtoll.files.config import Config, load_config

    try:
        return msgspec.to_builtins(load_config())
    except (CtxtollError, OSError):
        return last_good or msgspec.to_builtins(Config())  # Every command, `doctor` too, names the fault.
