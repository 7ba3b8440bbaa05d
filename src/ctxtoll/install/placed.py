"""The files that ctxtoll places in the client's folder: mods, and the stubs that slash commands need."""

import json
from collections.abc import Mapping
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from ctxtoll.files.atomic import write_atomically
from ctxtoll.install import features
from ctxtoll.install.launch import hook_argv
from ctxtoll.install.settings import config_folder

_MARK = "Written by ctxtoll"
_MODULE, _HOOKS, _MANIFEST = "hooks/mod.js", "hooks/hooks.json", ".claude-plugin/plugin.json"
_DRAFT_PLACES = "settings.json", "commands/*.md", "skills/ctxtoll-*/*/*"
_BRIDGE = """
async function ctxtoll($, hook, payload, timeoutMs = 10000) {
  const { stdout } = await $.process.run([...CTXTOLL_ARGV, hook], { stdin: JSON.stringify(payload), timeoutMs })
  return stdout.trim() ? JSON.parse(stdout) : {}
}
"""


def mod_folder(feature: str) -> Path:
    """The client loads one module per plugin, so each feature has a plugin of its own."""
    return Path(config_folder(), "skills", f"ctxtoll-{feature}")


def mod_files(feature: str, summary: str, source: str, options: Mapping[str, Any]) -> dict[Path, str]:
    code = "\n".join(files(features).joinpath(name).read_text(encoding="utf-8") for name in source.split())
    module = (
        f"// {_MARK}. `ctxtoll disable {feature}` removes it.\n"
        f"const CTXTOLL_ARGV = {json.dumps(hook_argv('')[:-1])}\n"
        f"const CTXTOLL_OPTIONS = {json.dumps(dict(options))}\n"
        f"{_BRIDGE}\n{code}"
    )
    folder = mod_folder(feature)
    manifest = {"name": folder.name, "description": summary}
    return {
        folder / _MODULE: module,
        folder / _HOOKS: json.dumps({"modules": ["./mod.js"]}) + "\n",
        folder / _MANIFEST: json.dumps(manifest, indent=2) + "\n",
    }


def read_mod(feature: str) -> tuple[list[str], str] | None:
    """The command with which the placed mod runs hooks, and its source."""
    with suppress(OSError, ValueError):
        source = (mod_folder(feature) / _MODULE).read_text(encoding="utf-8")
        return json.loads(source.partition("CTXTOLL_ARGV = ")[2].partition("\n")[0]), source
    return None


def stub_file(name: str, description: str) -> dict[Path, str]:
    """The model sees the body only if no hook answered, and the description never."""
    text = (
        f"---\n# {_MARK}\ndescription: {json.dumps(description)}\ndisable-model-invocation: true\n---\n"
        f"Use no tool. Say only that ctxtoll did not answer /{name}, and that `ctxtoll doctor` shows why.\n"
    )
    return {_stub_path(name): text}


def is_users_command(name: str) -> bool:
    stub = _stub_path(name)
    return (stub.exists() and not _is_marked(stub)) or Path(config_folder(), "skills", name, "SKILL.md").exists()


def place(wanted: dict[Path, str], dry_run: bool) -> list[str]:
    """Make `wanted` all of our files. Returns a line for each that is written or removed."""
    lines = []
    root = Path(config_folder())
    present = [stub for stub in root.glob("commands/*.md") if _is_marked(stub)]
    for folder in root.glob("skills/ctxtoll-*"):
        if _is_marked(folder / _MODULE):
            present += [folder / part for part in (_MANIFEST, _HOOKS, _MODULE) if (folder / part).exists()]
    for path in present:
        if path not in wanted:
            lines.append(f"- {path}")
            if not dry_run:
                _remove(path, root)
    for path in [] if dry_run else _leftovers(root):
        _remove(path, root)
    for path, text in wanted.items():
        if not path.exists() or path.read_bytes() != text.encode():
            lines.append(f"+ {path}")
            if not dry_run:
                path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(str(path), text.encode())
    return lines


def _leftovers(root: Path) -> list[Path]:
    """The drafts and the folders that a killed run may have left."""
    drafts = [path for place in _DRAFT_PLACES for path in root.glob(f"{place}.{'[0-9a-f]' * 8}.tmp")]
    return drafts + sorted(root.glob("skills/ctxtoll-*/**/"), reverse=True)


def _remove(path: Path, root: Path) -> None:
    """A file or an empty folder, and the folders that this empties. Windows would remove a linked one, full or not."""
    if path.is_file():
        path.unlink()
    for folder in path, *(root / parent for parent in path.relative_to(root).parents[:-1]):
        if folder.is_dir() and not folder.is_symlink() and not any(folder.iterdir()):
            folder.rmdir()


def _stub_path(name: str) -> Path:
    return Path(config_folder(), "commands", f"{name}.md")


def _is_marked(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return _MARK.encode() in file.read(64)
    return False
