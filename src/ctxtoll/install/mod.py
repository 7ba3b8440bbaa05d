"""A feature's mod as the files of a plugin. The client loads one module per plugin, so each feature has its own."""

import json
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from ctxtoll import __version__
from ctxtoll.install import features
from ctxtoll.install.launch import hook_argv

_BRIDGE = """
async function ctxtoll($, hook, payload, timeoutMs = 10000) {
  const { stdout } = await $.process.run([...CTXTOLL_ARGV, hook], { stdin: JSON.stringify(payload), timeoutMs })
  return stdout.trim() ? JSON.parse(stdout) : {}
}
"""


def mod_folder(feature: str) -> str:
    return f"skills/ctxtoll-{feature}"


def mod_files(feature: str, summary: str, source: str, options: Mapping[str, Any]) -> dict[str, str]:
    """Each file's text, by its path under the client's folder."""
    module = (
        f"// Written by ctxtoll. `ctxtoll disable {feature}` removes it.\n"
        f"const CTXTOLL_ARGV = {json.dumps(hook_argv('')[:-1])}\n"
        f"const CTXTOLL_OPTIONS = {json.dumps(dict(options))}\n"
        f"{_BRIDGE}\n{files(features).joinpath(source).read_text(encoding='utf-8')}"
    )
    manifest = {"name": f"ctxtoll-{feature}", "version": __version__, "description": summary}
    folder = mod_folder(feature)
    return {
        f"{folder}/hooks/mod.js": module,
        f"{folder}/hooks/hooks.json": json.dumps({"modules": ["./mod.js"]}) + "\n",
        f"{folder}/.claude-plugin/plugin.json": json.dumps(manifest, indent=2) + "\n",
    }
