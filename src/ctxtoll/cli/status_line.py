"""`ctxtoll statusline` without click, whose import alone takes several times as long as the line."""

import json
import sys

from ctxtoll.core.units import now_ms


def print_status_line() -> None:
    """On any fault, a blank line."""
    line = ""
    try:
        if not sys.stdin or sys.stdin.isatty():
            print("This reads Claude Code's JSON on stdin. To get the line, run: ctxtoll install", file=sys.stderr)
        else:
            from ctxtoll.live.statusline import status_line

            line = status_line(json.loads(sys.stdin.buffer.read().decode("utf-8-sig", "replace")), now_ms())
    except Exception as error:
        from ctxtoll.install.faults import record_fault

        record_fault("statusline", error)
    sys.stdout.buffer.write(f"{line}\n".encode("utf-8", "replace"))
