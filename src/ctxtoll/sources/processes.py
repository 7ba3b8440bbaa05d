"""The client's own list of its running sessions, checked against the system's. No process is ever signalled."""

import os
import sys
from glob import escape, glob

import msgspec
from msgspec import Struct

from ctxtoll.files.state import read_object

# A client writes its file soon after it starts, so a process younger than the file has only inherited the pid.
_CLOCK_SLACK_MS = 2000


class ClientProcess(Struct, rename="camel"):
    pid: int
    session_id: str
    cwd: str | None = None
    started_at: float | None = None
    proc_start: str | int | None = None
    pid_domain: str | None = None
    name: str | None = None
    name_source: str | None = None
    status: str | None = None


def client_processes(client_folders: list[str]) -> dict[str, tuple[ClientProcess, str]]:
    """Each registered session's process, and whether that is live, closed or unknown."""
    found: dict[str, tuple[ClientProcess, str]] = {}
    for folder in client_folders:
        # Only *.json: the folder also holds secret keys.
        for path in sorted(glob(os.path.join(escape(folder), "sessions", "*.json"))):
            try:
                process = msgspec.convert(read_object(path), ClientProcess, strict=False)
            except msgspec.ValidationError:
                continue  # Half written, or no process file at all.
            # A killed client leaves its file behind, beside that of the client that resumed the session.
            if process.session_id not in found or found[process.session_id][1] != "live":
                found[process.session_id] = process, _state(process)
    return found


def _state(process: ClientProcess) -> str:
    if _is_running(process):
        return "live"
    return "unknown" if _is_foreign(process.pid_domain or "") else "closed"


def _is_running(process: ClientProcess) -> bool:
    if sys.platform == "linux" and process.proc_start is not None:
        try:
            with open(f"/proc/{process.pid}/stat", "rb") as file:
                fields = file.read().rpartition(b")")[2].split()
        except OSError:
            return False
        return fields[:1] != [b"Z"] and fields[19:20] == [str(process.proc_start).encode()]
    import psutil

    try:
        running = psutil.Process(process.pid)
        began_in_time = not process.started_at or running.create_time() * 1000 <= process.started_at + _CLOCK_SLACK_MS
        return began_in_time and running.status() != psutil.STATUS_ZOMBIE
    except (psutil.Error, ValueError, OverflowError):
        return False


def _is_foreign(pid_domain: str) -> bool:
    """A client in a container can share our folders, though not our list of processes."""
    return sys.platform == "linux" and "pid:[" in pid_domain and os.readlink("/proc/self/ns/pid") not in pid_domain
