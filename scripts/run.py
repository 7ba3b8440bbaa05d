"""Run ctxtoll from this checkout, setting it up first if need be. Arguments go to ctxtoll."""

import signal
import subprocess
import sys

from environment import BIN, prepare

prepare()
with subprocess.Popen([BIN / "ctxtoll", *sys.argv[1:]]) as child:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the child too, and is its to handle.
sys.exit(child.returncode)
