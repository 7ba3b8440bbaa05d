"""The instruction files that load at the start, each with the files that it imports. They are read, never changed."""

import os
import re
from pathlib import Path

from ctxtoll.install.settings import config_folder

_NAMES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_IMPORT_HOPS = 4
_READ_BYTES = 1 << 20
_BYTES_PER_TOKEN = 3  # The client's own estimate.


def is_rule(path: str) -> bool:
    return any(
        folder.name == "rules" and folder.parent.name in (".claude", Path(config_folder()).name)
        for folder in Path(path).parents
    )


def project_files(project: str) -> list[str]:
    """The project's memory files, and its rules that have no path scope."""
    folder = Path(project)
    memory = [place / name for place in (folder, *folder.parents) for name in _NAMES if os.path.isfile(place / name)]
    memory = [path for path in memory if path.parent != Path(config_folder())] or [folder / "AGENTS.md"]
    rules = [rule for rule in sorted(folder.glob(".claude/rules/**/*.md")) if not _is_scoped(rule)]
    return [str(path) for path in memory + rules if os.path.isfile(path)]


def with_imports(path: str) -> list[str]:
    """The file, then all that it brings in."""
    found, latest = {os.path.realpath(path): path}, [path]
    for _ in range(_IMPORT_HOPS):
        named = {os.path.realpath(each): each for importer in latest for each in _imports(importer)}
        latest = [each for real, each in named.items() if real not in found]
        found = found | named | found
    return list(found.values())


def estimated_tokens(path: str) -> int:
    return os.path.getsize(path) // _BYTES_PER_TOKEN


def _text(path: str | Path) -> str:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return ""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read(_READ_BYTES)


def _is_scoped(rule: Path) -> bool:
    front = re.match(r"---\s*\n(.*?)\n---", _text(rule), re.DOTALL)
    return bool(front and re.search(r"^paths\s*:", front[1], re.MULTILINE))


def _imports(path: str) -> list[str]:
    prose = re.sub(r"```.*?(?:```|\Z)|`[^`\n]*`|<!--.*?(?:-->|\Z)", " ", _text(path), flags=re.DOTALL)
    names = (name.replace("\\ ", " ") for name in re.findall(r"(?<!\S)@((?:\\ |[^\s#\0])+)", prose))
    paths = (os.path.normpath(os.path.join(os.path.dirname(path), os.path.expanduser(name))) for name in names)
    return [each for each in paths if os.path.isfile(each)]
