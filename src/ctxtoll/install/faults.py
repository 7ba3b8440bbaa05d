"""The latest fault of each hook, kept for `doctor`. Light enough for hooks to import."""

import os

from ctxtoll.core.units import now_ms
from ctxtoll.files.state import read_state, write_state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def record_fault(hook: str, error: BaseException) -> None:
    """Where even that cannot be written, the fault goes unrecorded."""
    place, frame = "", error.__traceback__
    while frame:
        if "ctxtoll" in frame.tb_frame.f_globals.get("__name__", ""):
            place = f"{os.path.basename(frame.tb_frame.f_code.co_filename)}:{frame.tb_lineno}"
        frame = frame.tb_next
    text, hint = f"{type(error).__name__}: {error}"[:300], getattr(error, "hint", "")
    try:
        write_state("faults", read_faults() | {hook: {"at_ms": now_ms(), "error": text, "place": place, "hint": hint}})
    except (OSError, ValueError):
        return


def read_faults() -> "dict[str, Any]":
    return read_state("faults")


def clear_faults() -> None:
    write_state("faults", {})
