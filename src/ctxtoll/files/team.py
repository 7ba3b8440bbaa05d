"""Which database is meant, and under which name this machine pushes. It needs no driver."""

import os
import platform
from importlib.util import find_spec

from ctxtoll.core.errors import CtxtollError
from ctxtoll.files.config import Config


def require_driver() -> None:
    if not find_spec("psycopg"):
        raise CtxtollError(
            "A team database needs psycopg, which is not installed.",
            "Where ctxtoll is installed, run pip install 'ctxtoll[team]'. With pipx, install '.[team]' from a clone.",
        )


def team_url(config: Config) -> str | None:
    return os.environ.get("CTXTOLL_TEAM_URL") or config.team.url


def machine_name(config: Config) -> str:
    # Without its domain, which changes as a laptop moves between networks.
    return os.environ.get("CTXTOLL_MACHINE") or config.team.machine or platform.node().partition(".")[0] or "unknown"
