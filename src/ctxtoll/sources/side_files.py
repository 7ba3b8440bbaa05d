"""The folder beside a transcript: its subagents, and command output too long for a result."""

import os
import re
import shutil

from ctxtoll.sources.content import is_text
from ctxtoll.sources.rows import Row, RowReader, line_of
from ctxtoll.sources.upkeep import adopt

_OUTPUTS, _COMPACTION_LOG = "tool-results", "model-calls"


def side_folder(transcript: str) -> str:
    """Empty if there is none. Beside a renamed transcript, a folder of the same name may be anything."""
    folder = os.path.splitext(transcript)[0]
    named_by_id = re.search("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$", folder)
    signs = [folder] if named_by_id else [os.path.join(folder, name) for name in ("subagents", _OUTPUTS)]
    return folder if any(map(os.path.isdir, signs)) else ""


def copy_side_files(source: str, target: str, session_id: str) -> None:
    """Copy the folder for another session, so that its agents can still be reached, without what they spent."""
    os.mkdir(target, 0o700)
    for entry in list(os.scandir(source)):
        destination = os.path.join(target, entry.name)
        if entry.is_dir(follow_symlinks=False) and entry.name != _COMPACTION_LOG:
            copy_side_files(entry.path, destination, session_id)
        elif entry.is_file() and entry.name.startswith("agent-") and entry.name.endswith(".jsonl"):
            _copy_agent(entry.path, destination, session_id)
        elif entry.is_file():
            shutil.copyfile(entry.path, destination)


def _copy_agent(path: str, destination: str, session_id: str) -> None:
    with open(path, "rb") as file, open(destination, "xb") as copied:
        for row in RowReader(file):
            adopt(row, session_id)
            if not row.dropped:
                copied.write(line_of(row))


def move_output_paths(row: Row, source_id: str, session_id: str) -> bool:
    """Point results at the copied output files, which outlast the original's. Says whether any named one."""
    moved = False
    for result in row.results:
        content = result.get("content")
        holders = [(block, "text") for block in content if is_text(block)] if isinstance(content, list) else []
        for holder, name in [(result, "content")] if isinstance(content, str) else holders:
            if (text := holder[name]).startswith("<persisted-output>"):
                for slash in "/\\":
                    holder[name] = holder[name].replace(source_id + slash + _OUTPUTS, session_id + slash + _OUTPUTS)
                moved |= holder[name] != text
    return moved
