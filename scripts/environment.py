"""The checkout's own virtual environment, made on first use."""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")


def prepare(extra=None):
    """Install the checkout, unless that was done since pyproject.toml last changed."""
    if sys.version_info < (3, 11):  # noqa: UP036 - this script is what an older Python meets first.
        sys.exit("ctxtoll needs Python 3.11 or later. Run this script with a newer Python.")
    receipt = VENV / f"installed-{extra or 'base'}"
    digest = hashlib.sha256(os.fsencode(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if receipt.exists() and receipt.read_text(encoding="ascii") == digest:
        return
    print(f"Setting up {VENV} ...", file=sys.stderr)
    venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    target = f".[{extra}]" if extra else "."
    install = [BIN / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--editable", target]
    if subprocess.call(install, cwd=ROOT, stdout=sys.stderr):
        sys.exit("The install failed; pip's message is above. Fix that and run this again.")
    for done in receipt, VENV / "installed-base":  # An extra includes the base.
        done.write_text(digest, encoding="ascii")
