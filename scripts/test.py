"""Set up, then run every check. With arguments, run only pytest and pass them on."""

import os
import subprocess
import sys

from client import fetch
from environment import BIN, ROOT, prepare

CHECKS = [
    ["ruff", "check"],
    ["ruff", "format", "--check"],
    ["mypy"],
    ["lint-imports"],
    ["pytest", "--quiet", "--numprocesses=auto"],
]

prepare("dev")
if problem := fetch():
    if os.environ.get("CTXTOLL_REQUIRE_CLIENT"):
        sys.exit(problem)
    print(problem, "The tests that drive it will skip.", file=sys.stderr)
for program, *arguments in [["pytest", *sys.argv[1:]]] if sys.argv[1:] else CHECKS:
    print("$", program, *arguments, flush=True)
    if status := subprocess.call([BIN / program, *arguments], cwd=ROOT):
        sys.exit(status)
