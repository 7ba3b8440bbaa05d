"""Whether what was installed is still wired, can run, and is not switched off by something else."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ctxtoll.core.errors import CtxtollError
from ctxtoll.core.units import DAY_MS, duration, now_ms
from ctxtoll.files.paths import home
from ctxtoll.files.state import read_object
from ctxtoll.install import client
from ctxtoll.install.editing import Edit
from ctxtoll.install.entries import OTHER_LINE_FLAGS, is_ours
from ctxtoll.install.faults import read_faults
from ctxtoll.install.feature import Check, all_features
from ctxtoll.install.installer import repairs_needed, setups
from ctxtoll.install.launch import REHEARSAL, shell_argv
from ctxtoll.install.placed import mod_folder
from ctxtoll.install.settings import Settings, read_settings

_REPAIR = "Run `ctxtoll install`."
_RUN_SECONDS = 20
_HOOKS = Path(__file__).parents[1] / "hooks"


def check_client(version: tuple[int, ...] | None) -> Check:
    if not (path := client.find_client()):
        return Check("note", "Claude Code was not found, so its version was not checked.", client.WHERE)
    if not version:
        return Check("problem", f"{path} did not tell its version.", "Run it by hand, and reinstall it if it fails.")
    name = f"Claude Code {client.dotted(version)}"
    if version < client.MODS_VERSION:
        return Check(
            "problem", f"{name} is too old: ctxtoll needs {client.dotted(client.MODS_VERSION)}.", client.UPGRADE
        )
    tested = (
        "" if version == client.TESTED_VERSION else f" (ctxtoll was tested with {client.dotted(client.TESTED_VERSION)})"
    )
    return Check("ok", f"{name}{tested}.")


def check_installation(project: str, version: tuple[int, ...] | None) -> Iterator[Check]:
    edit = Edit()
    yield Check("ok", f"{edit.file.path} is valid." if edit.file.text is not None else "There are no settings yet.")
    layers = client.settings_layers(project)
    for path in layers.keys() - {edit.file.path}:
        try:
            read_settings(path)
        except CtxtollError as error:
            yield Check("note", str(error), "Claude Code ignores that file until it is corrected.")
    repairs = repairs_needed()
    if repairs.diff or repairs.files:
        what = "settings" if repairs.diff else "mods or slash commands"
        yield Check("problem", f"ctxtoll's {what} are missing or out of date.", _REPAIR)
    elif repairs.features:
        yield Check("ok", f"On: {', '.join(repairs.features)}.")
    else:
        yield Check("problem", "ctxtoll is not installed in Claude Code.", _REPAIR)
    hooks_off = _hooks_off(layers)
    if hooks_off and repairs.features:
        yield Check("problem", f"No hook, mod or status line runs: {hooks_off}.", "Remove that setting.")
    yield from _run_pieces(edit.values)
    features = all_features()
    for name, setup in setups(edit).items():
        wiring = features[name].wiring(setup)
        if wiring.status_line:
            yield from _check_slot(layers)
        if wiring.mod and not hooks_off:
            asked_in_vain = not wiring.hooks and not features[name].on_by_default
            yield _check_mod(name, features[name].without_mod, asked_in_vain, layers, version)
        yield from features[name].checks(setup)


def check_faults() -> Iterator[Check]:
    recent = {hook: fault for hook, fault in read_faults().items() if now_ms() - fault["at_ms"] < 7 * DAY_MS}
    for hook, fault in recent.items():
        age_ms = now_ms() - fault["at_ms"]
        yield Check(
            "problem" if age_ms < DAY_MS else "note",
            f"The {hook} hook failed {duration(age_ms)} ago at {fault['place']}: {fault['error']}",
            f"{fault['hint'] or 'If it happens again, report that line.'} `ctxtoll doctor --clear-faults` forgets it.",
        )
    if not recent:
        yield Check("ok", "No hook has failed in the last week.")


def _hooks_off(layers: dict[str, Settings]) -> str:
    for key in "disableAllHooks", "allowManagedHooksOnly":
        value, path = client.in_force(layers, key)
        if value is True:
            return f"{key} is set in {path}"
    return ""


def _check_slot(layers: dict[str, Settings]) -> Iterator[Check]:
    line, path = client.in_force(layers, "statusLine")
    if line and not is_ours(line):
        fix = f"Run {OTHER_LINE_FLAGS}." if path == list(layers)[-1] else "Remove statusLine there to see ctxtoll's."
        yield Check("note", f"The status line in {path} is shown, not ctxtoll's.", fix)


def _check_mod(
    name: str, loss: str, essential: bool, layers: dict[str, Settings], version: tuple[int, ...] | None
) -> Check:
    folder = mod_folder(name)
    enabled, enabled_in = client.in_force(layers, "enabledPlugins", f"{folder.name}@skills-dir")
    managed_only, managed_in = client.in_force(layers, "allowManagedModsOnly")
    if version and version < client.MODS_VERSION:
        cause, fix = "Claude Code is too old", client.UPGRADE
    elif enabled is False:
        cause, fix = f"enabledPlugins in {enabled_in} disables it", "Remove that entry."
    elif managed_only is True:
        cause, fix = f"allowManagedModsOnly is set in {managed_in}", "Ask whoever manages that file."
    elif _mods_off_remotely(layers):
        cause, fix = "mods are switched off for this account", "It starts by itself once they are on again."
    elif (verdict := client.run_client("plugin", "validate", str(folder))) and verdict[0]:
        cause, fix = "Claude Code rejects it", f"{_REPAIR} If that does not help, upgrade ctxtoll."
    else:
        return Check("ok", f"The {name} mod is {'accepted by Claude Code' if verdict else 'in place'}.")
    return Check("problem" if essential else "note", f"The {name} mod is off: {cause}. {loss}".strip(), fix)


def _mods_off_remotely(layers: dict[str, Settings]) -> bool:
    offline = "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"  # The client then ignores its remote switches.
    if os.environ.get(offline) or client.in_force(layers, "env", offline)[0]:
        return False
    return client.dig(client.client_state(), "cachedGrowthBookFeatures", "tengu_plugin_hooks_modules") is False


def _run_pieces(settings: Settings) -> Iterator[Check]:
    """Each command exactly as it is wired, on a made-up event, in a scratch home."""
    pieces: dict[str, list[tuple[list[str], str]]] = {}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        if is_ours(settings.get("statusLine")):
            pieces["status line"] = [(shell_argv(settings["statusLine"]["command"]), _event("", "", scratch))]
        for event, groups in settings.get("hooks", {}).items():
            for group in groups:
                for entry in filter(is_ours, group.get("hooks", [])):
                    argv = [str(word) for word in (entry.get("command"), *entry.get("args", []))]
                    payload = _event(event, str(group.get("matcher", "")), scratch)
                    pieces.setdefault(f"{argv[-1]} hook", []).append((argv, payload))
        for name in all_features():
            with suppress(OSError, ValueError):
                source = (mod_folder(name) / "hooks" / "mod.js").read_text(encoding="utf-8")
                argv = json.loads(source.partition("CTXTOLL_ARGV = ")[2].partition("\n")[0])
                for hook in [path.stem for path in _HOOKS.glob("*.py") if f'"{path.stem}"' in source]:
                    pieces.setdefault(f"{hook} hook", []).append(([*argv, hook], ""))
        with suppress(FileNotFoundError):
            shutil.copy(os.path.join(home(), "config.toml"), scratch)
        for label, runs in pieces.items():
            fault = next(filter(None, (_rehearse(argv, payload, scratch) for argv, payload in runs)), None)
            yield (
                Check("problem", f"The {label} fails: {fault[0]}", fault[1])
                if fault
                else Check("ok", f"The {label} runs.")
            )


def _rehearse(argv: list[str], payload: str, scratch: str) -> tuple[str, str] | None:
    """What went wrong and its fix, if anything."""
    env = os.environ | {REHEARSAL: scratch, "CLAUDE_CONFIG_DIR": scratch}
    try:
        done = subprocess.run(
            argv, input=payload.encode(), env=env, cwd=scratch, capture_output=True, timeout=_RUN_SECONDS, check=False
        )
    except OSError as error:
        return f"cannot start {argv[0]} ({error.strerror}).", _REPAIR
    except subprocess.TimeoutExpired:
        return f"it did not end in {_RUN_SECONDS} seconds.", "Run `ctxtoll doctor` again when the machine is less busy."
    faults_path = os.path.join(scratch, "state", "faults.json")
    for fault in read_object(faults_path).values():
        os.unlink(faults_path)
        return fault["error"].replace(scratch, home()), fault["hint"] or f"Reinstall ctxtoll. {_REPAIR}"
    if REHEARSAL.encode() not in done.stderr:
        return "its command no longer leads to ctxtoll.", _REPAIR
    return None


def _event(event: str, matcher: str, scratch: str) -> str:
    payload: dict[str, Any] = {
        "session_id": "rehearsal",
        "transcript_path": os.path.join(scratch, "rehearsal.jsonl"),
        "cwd": scratch,
        "hook_event_name": event,
        "model": {"id": "claude-opus-5-6", "display_name": "Opus"},
        "context_window": {"total_input_tokens": 20_000, "context_window_size": 1_000_000},
        "prompt": "Hello.",
        "command_name": "",
        "command_args": "",
        "tool_name": matcher.partition("|")[0] or "Bash",
        "tool_use_id": "rehearsal",
        "tool_input": {"command": "true"},
        "tool_response": {"stdout": "", "stderr": "", "interrupted": False},
        "tool_calls": [],
    }
    return json.dumps(payload)
