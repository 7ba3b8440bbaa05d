"""Whether what was installed is still wired, can run, and is not switched off by something else."""

import os
from collections.abc import Iterator

from ctxtoll.core.errors import CtxtollError
from ctxtoll.core.units import DAY_MS, duration, now_ms
from ctxtoll.files.state import dig
from ctxtoll.install import client, versions
from ctxtoll.install.editing import Edit
from ctxtoll.install.entries import OTHER_LINE_FLAGS, is_ours
from ctxtoll.install.faults import read_faults
from ctxtoll.install.feature import Check, all_features
from ctxtoll.install.installer import repairs_needed, setups
from ctxtoll.install.placed import mod_folder
from ctxtoll.install.rehearsal import REPAIR, rehearse
from ctxtoll.install.settings import Settings, read_settings


def check_client(version: client.Version | None) -> Check:
    if not (path := client.find_client()):
        return Check("note", "Claude Code was not found, so its version was not checked.", client.WHERE)
    if not version:
        return Check("problem", f"{path} did not tell its version.", "Run it by hand, and reinstall it if it fails.")
    tested = "" if version == versions.TESTED else f" (ctxtoll is tested with {client.dotted(versions.TESTED)})"
    return Check("ok", f"Claude Code {client.dotted(version)}{tested}.")


def check_installation(project: str, version: client.Version | None) -> Iterator[Check]:
    edit = Edit()
    yield Check("ok", f"{edit.file.path} is valid." if edit.file.text is not None else "There are no settings yet.")
    layers = client.settings_layers(project)
    for path in sorted(layers.keys() - {edit.file.path}):
        try:
            read_settings(path)
        except CtxtollError as error:
            yield Check("note", str(error), "Claude Code ignores that file until it is corrected.")
    yield _check_wiring(is_recorded=bool(edit.record.features))
    hooks_off = _hooks_off(layers)
    if hooks_off and edit.record.features:
        yield Check("problem", f"No hook, mod or status line runs: {hooks_off}.", "Remove that setting.")
    yield from rehearse(edit.values)
    features = all_features()
    for name, setup in setups(edit).items():
        feature = features[name]
        wiring = feature.wiring(setup)
        if wiring.status_line:
            yield from _check_slot(layers)
        if lack := versions.shortfall(name, feature, wiring, version):
            yield lack
        elif wiring.mod and not hooks_off:
            yield _check_mod(name, feature.without_mod, versions.needs_its_mod(feature, wiring), layers)
        yield from feature.checks(setup)


def _check_wiring(is_recorded: bool) -> Check:
    repairs = repairs_needed()
    if not repairs.features and not is_recorded:
        return Check("problem", "ctxtoll is not installed in Claude Code.", REPAIR)
    if not is_recorded:
        return Check("problem", "ctxtoll is in the settings, but its record of that is lost.", REPAIR)
    if repairs.diff or repairs.files:
        what = "settings" if repairs.diff else "mods or slash commands"
        return Check("problem", f"ctxtoll's {what} are missing or out of date.", REPAIR)
    return Check("ok", f"On: {', '.join(repairs.features) or 'nothing'}.")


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


def _check_mod(name: str, loss: str, essential: bool, layers: dict[str, Settings]) -> Check:
    folder = mod_folder(name)
    enabled, enabled_in = client.in_force(layers, "enabledPlugins", f"{folder.name}@skills-dir")
    managed_only, managed_in = client.in_force(layers, "allowManagedModsOnly")
    if enabled is False:
        cause, fix = f"enabledPlugins in {enabled_in} disables it", "Remove that entry."
    elif managed_only is True:
        cause, fix = f"allowManagedModsOnly is set in {managed_in}", "Ask whoever manages that file."
    elif _mods_off_remotely(layers):
        cause, fix = "mods are switched off for this account", "It starts by itself once they are on again."
    elif (verdict := client.run_client("plugin", "validate", str(folder))) and verdict[0]:
        cause, fix = "Claude Code rejects it", f"{REPAIR} If that does not help, upgrade ctxtoll."
    else:
        return Check("ok", f"The {name} mod is {'accepted by Claude Code' if verdict else 'in place'}.")
    return Check("problem" if essential else "note", f"The {name} mod is off: {cause}. {loss}".strip(), fix)


def _mods_off_remotely(layers: dict[str, Settings]) -> bool:
    offline = "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"  # The client then ignores its remote switches.
    if os.environ.get(offline) or client.in_force(layers, "env", offline)[0]:
        return False
    return dig(client.client_state(), "cachedGrowthBookFeatures", "tengu_plugin_hooks_modules") is False
