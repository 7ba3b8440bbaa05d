"""What people run. A command parses, calls and shows; the work itself is done elsewhere."""

import gc
import io
import os
import sys

from ctxtoll.core.errors import CtxtollError


def main() -> None:
    if sys.argv[1:] == ["statusline"]:  # Scripts run it at every redraw, and click would be most of its time.
        from ctxtoll.cli.status_line import print_status_line

        return print_status_line()
    # Start-up builds many objects and no garbage, and collecting would cost a tenth of a quick report.
    gc.disable()
    from ctxtoll.cli.root import root
    from ctxtoll.cli.running import note

    gc.freeze()
    gc.enable()
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # A legacy code page lacks letters that names may hold.
    try:
        root(prog_name="ctxtoll")
    except CtxtollError as error:
        note(f"Error: {error}\n{error.hint}".strip())
        sys.exit(1)
    except OSError as error:
        place = f" {os.fsdecode(error.filename)}:" if isinstance(error.filename, str | bytes) else ""
        note(f"Error:{place} {error.strerror or error}.\nFix that and run the command again.")
        sys.exit(1)
