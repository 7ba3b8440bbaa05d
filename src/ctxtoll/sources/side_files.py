"""The folder beside a transcript: its subagents, and command output too long for a result."""

import os
import shutil

from ctxtoll.sources.content import is_text
from ctxtoll.sources.rows import Row, RowReader, line_of
from ctxtoll.sources.upkeep import adopt

_OUTPUTS = "tool-results"


def copy_side_files(source: str, target: str, session_id: str) -> None:
    """Copy the folder for another session, so that its agents can still be reached, without what they spent."""

    def copy(path: str, destination: str) -> None:
        if not (os.path.basename(path).startswith("agent-") and path.endswith(".jsonl")):
            shutil.copy(path, destination)
            return
        with open(path, "rb") as file, open(destination, "xb") as copied:
            shutil.copymode(path, destination)
            for row in RowReader(file):
                adopt(row, session_id)
                if not row.dropped:
                    copied.write(line_of(row))

    # `model-calls` is the log of what compaction cost.
    ignored = shutil.ignore_patterns("model-calls")
    shutil.copytree(source, target, copy_function=copy, ignore=ignored, ignore_dangling_symlinks=True)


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
