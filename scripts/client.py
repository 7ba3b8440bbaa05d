"""Fetch the Claude Code client that the tests drive. Run it alone to print the executable's path.

CTXTOLL_CLIENT_VERSION names another version, to try ctxtoll against a new release.
"""

import os
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

PINNED = "2.1.358"
VERSION = os.environ.get("CTXTOLL_CLIENT_VERSION") or PINNED
CACHE = Path(__file__).resolve().parent.parent / ".cache"
EXECUTABLE = CACHE / f"client-{VERSION}" / ("claude.exe" if os.name == "nt" else "claude")


def package():
    machine = "arm64" if platform.machine().lower() in ("arm64", "aarch64") else "x64"
    musl = sys.platform == "linux" and platform.libc_ver()[0] != "glibc"
    return f"@anthropic-ai/claude-code-{sys.platform}-{machine}{'-musl' if musl else ''}@{VERSION}"


def fetch():
    """Make EXECUTABLE exist. Returns why that was not possible, or None."""
    if EXECUTABLE.exists():
        return None
    if not (npm := shutil.which("npm")):
        return "npm is not installed, so the Claude Code client cannot be fetched."
    EXECUTABLE.parent.mkdir(parents=True, exist_ok=True)
    print(f"Fetching {package()} ...", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        if subprocess.call([npm, "pack", "--loglevel=error", package()], cwd=folder, stdout=subprocess.DEVNULL):
            return f"npm could not fetch {package()}; its message is above."
        draft = Path(folder, EXECUTABLE.name)
        with tarfile.open(next(Path(folder).glob("*.tgz"))) as archive, draft.open("wb") as file:
            shutil.copyfileobj(archive.extractfile(f"package/{EXECUTABLE.name}"), file)
        draft.chmod(0o755)
        draft.replace(EXECUTABLE)
    return None


if __name__ == "__main__":
    if problem := fetch():
        sys.exit(problem)
    print(EXECUTABLE)
