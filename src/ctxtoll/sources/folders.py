"""Finding transcripts in the client's folders."""

import os
from collections.abc import Iterator
from itertools import takewhile

from msgspec import Struct

from ctxtoll.core.units import printable

MODEL_CALLS = "calls.jsonl.record"
_WORKTREE_FOLDERS = ("/.claude/worktrees/", "/.worktrees/", "\\.claude\\worktrees\\", "\\.worktrees\\")


class TranscriptFile(Struct, gc=False):
    path: str
    size: int
    stamp: str


def project_folders(client_folders: list[str]) -> list[str]:
    """The `projects` folders that exist. One may also be named directly."""
    candidates = (
        folder if os.path.basename(folder) == "projects" else os.path.join(folder, "projects")
        for folder in client_folders
    )
    return list(dict.fromkeys(os.path.realpath(folder) for folder in candidates if os.path.isdir(folder)))


def stamp_of(status: os.stat_result) -> str:
    """Differs whenever the file does. The change time catches tools that put the modification time back.

    Give it the status of a path: on Windows that of an open file has another change time.
    """
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def walk_transcripts(roots: list[str], unreadable: list[OSError]) -> Iterator[TranscriptFile]:
    """Every transcript and record of calls at any depth, through links too. Failures are added to `unreadable`."""
    pending, followed = list(roots), set(roots)
    while pending:
        try:
            with os.scandir(pending.pop()) as listing:
                entries = list(listing)
        except OSError as error:
            _note(error, unreadable)
            continue
        for entry in entries:
            try:
                if entry.name.endswith((".jsonl", MODEL_CALLS)) and entry.is_file():
                    if entry.name != "journal.jsonl":
                        # Not entry.stat(): on Windows a listing's sizes lag behind a file that is open.
                        status = os.stat(entry.path)
                        yield TranscriptFile(entry.path, status.st_size, stamp_of(status))
                elif entry.name != "tool-results" and entry.is_dir():
                    if not entry.is_symlink():
                        pending.append(entry.path)
                    elif (target := os.path.realpath(entry.path)) not in followed:
                        followed.add(target)
                        pending.append(target)
            except OSError as error:
                _note(error, unreadable)


def _note(error: OSError, unreadable: list[OSError]) -> None:
    if not isinstance(error, FileNotFoundError):  # The client deletes files at any time.
        unreadable.append(error)


def identify(path: str) -> tuple[str, str]:
    """The session and the agent that a transcript's place implies. The main conversation has no agent."""
    # A file's name need not be valid Unicode, but the ledger's text must.
    *folders, name = printable(path).removesuffix(".jsonl").split(os.sep)
    agent_id = name.removeprefix("agent-")
    upwards = list(takewhile("projects".__ne__, reversed(folders[-5:])))
    if "subagents" in upwards[:-1]:
        return upwards[upwards.index("subagents") + 1], agent_id
    return name, agent_id if agent_id != name else ""


def project_of(cwd: str) -> str:
    """The working directory, or for a worktree kept inside a repository, that repository."""
    for marker in _WORKTREE_FOLDERS:
        cwd = cwd.partition(marker)[0] or cwd
    return cwd


def folder_for(cwd: str) -> str:
    """The name that the client gives a project's folder, short of its cut at 200 characters."""
    return "".join(char if char.isascii() and char.isalnum() else "-" for char in cwd)
