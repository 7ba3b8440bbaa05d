"""The command line that runs a hook. Light enough for hooks to import."""

import os
import sys

from ctxtoll.files.paths import home

MARK = "ctxtoll.hooks.entry"
# `doctor` names a scratch home in this variable. A hook then works there, and with no payload it only loads.
REHEARSAL = "CTXTOLL_REHEARSAL"
# Inline, because Python exits 2 for a missing script and the client would then block every prompt. With the package
# gone this ends quietly; with its folder moved by a new Python, `site` finds it. It has no quotes, to suit any shell.
_BOOT = (
    "import os,site,sys;sys.excepthook=lambda*_:os._exit(0);p=sys.argv[1];"
    f"sys.path.append(p)if os.path.isdir(p)else site.main();from {MARK} import main;main()"
)


def hook_argv(name: str) -> list[str]:
    """Runs `hooks/NAME.py`, out of reach of the user's project and PYTHON variables."""
    packages = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    python = sys.executable
    if sys.prefix != sys.base_prefix and sys.platform != "win32":
        python = os.path.join(os.path.dirname(python), "python")  # The one name that a rebuilt environment keeps.
    python, packages, own = (path.replace(os.sep, "/") for path in (python, packages, home()))
    return [python, "-I", "-S", "-c", _BOOT, packages, own, name]


def start_in_background(name: str) -> None:
    """Run a hook with an empty payload in a process that outlives this one and holds none of its pipes."""
    if REHEARSAL in os.environ:
        return
    import subprocess

    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    nothing = subprocess.DEVNULL
    subprocess.Popen(
        hook_argv(name),
        stdin=nothing,
        stdout=nothing,
        stderr=nothing,
        cwd=os.path.abspath(os.sep),  # Windows cannot delete a folder that a process stands in.
        start_new_session=True,
        creationflags=flags,
    )


def shell_argv(line: str) -> list[str]:
    """Runs a command line in the shell that the client would use."""
    if sys.platform != "win32":
        return ["/bin/sh", "-c", line]
    import shutil

    # The `bash` on PATH is often WSL's, so Git's is found from git itself.
    git_bash = os.path.join(os.path.dirname(os.path.dirname(shutil.which("git") or "")), "bin", "bash.exe")
    bash = os.environ.get("CLAUDE_CODE_GIT_BASH_PATH", git_bash)
    return (
        [bash, "-c", line] if os.path.isabs(bash) and os.path.exists(bash) else ["powershell", "-NoProfile", "-c", line]
    )
