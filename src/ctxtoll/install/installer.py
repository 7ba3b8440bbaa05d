"""Install, enable, disable and uninstall. Each says which features are on, then makes the client's folder match."""

import copy
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ctxtoll.core.errors import CtxtollError
from ctxtoll.files.journal import record as journal
from ctxtoll.install.client import UPGRADE, client_version
from ctxtoll.install.editing import Change, Edit, Outcome, editing
from ctxtoll.install.entries import OTHER_LINE_FLAGS, OtherLine, is_ours, our_hooks, wire_hooks, wire_status_line
from ctxtoll.install.feature import Feature, Setup, Wiring, all_features
from ctxtoll.install.features.recall import check_path
from ctxtoll.install.placed import is_users_command, mod_files, read_mod, stub_file
from ctxtoll.install.record import Claim
from ctxtoll.install.summary import summary
from ctxtoll.install.versions import can_wire, shortfall

_OWNER = "features"
_CACHE_FOLDERS = r"/(archive-v\d+|pipx/\.cache|\.cache/pipx)/"  # Where `uvx` and `pipx run` unpack a tool.


def install(dry_run: bool = False, other_line: OtherLine = "keep") -> Outcome:
    """Switch on the default features that the user has not disabled, and repair whatever is on."""

    def choose(edit: Edit) -> None:
        for name, feature in all_features().items():
            if feature.on_by_default and name not in [*edit.record.features, *edit.record.declined]:
                _switch_on(edit, name, {})

    return _rewire(choose, dry_run, other_line)


def enable(
    name: str, options: Mapping[str, Any] | None = None, dry_run: bool = False, other_line: OtherLine = "keep"
) -> Outcome:
    def choose(edit: Edit) -> None:
        _switch_on(edit, name, options or {})
        wiring, version = _find(name).wiring(setups(edit)[name]), client_version()
        if not can_wire(wiring, version) and (lack := shortfall(name, _find(name), wiring, version)):
            raise CtxtollError(lack.text, UPGRADE)

    return _rewire(choose, dry_run, other_line)


def disable(name: str, dry_run: bool = False) -> Outcome:
    def choose(edit: Edit) -> None:
        if _find(name).on_by_default and name not in edit.record.declined:
            edit.record.declined.append(name)
        edit.record.features.pop(name, None)

    return _rewire(choose, dry_run)


def uninstall(dry_run: bool = False) -> Outcome:
    """Also takes back what other commands set. The ledger, the stash and the backups stay."""
    owners: list[str] = []

    def choose(edit: Edit) -> None:
        edit.record.features, edit.record.declined = {}, []
        owners.extend(dict.fromkeys(claim.owner for claim in edit.record.claims if claim.owner != _OWNER))
        for owner in owners:
            edit.claim(owner, [])

    outcome = _rewire(choose, dry_run)
    for owner in [] if dry_run else owners:
        kind, _, name = owner.partition(":")
        journal(kind, name=name, project="", undone=True)
    return outcome


def repairs_needed() -> Outcome:
    return _rewire(lambda edit: None, dry_run=True)


def setups(edit: Edit) -> dict[str, Setup]:
    """What each feature that is on may look at."""
    bare = copy.deepcopy(edit)
    bare.claim(_OWNER, [])
    wire_hooks(bare, [])
    wire_status_line(bare, None, "keep")
    return {
        name: Setup({option.name: option.default for option in feature.options} | chosen, bare.values)
        for name, feature in all_features().items()
        if (chosen := edit.record.features.get(name)) is not None
    }


def _find(name: str) -> Feature:
    features = all_features()
    if name not in features:
        raise CtxtollError(f"There is no feature named {name!r}.", f"Choose from: {', '.join(features)}.")
    return features[name]


def _switch_on(edit: Edit, name: str, options: Mapping[str, Any]) -> None:
    feature = _find(name)
    edit.record.features[name] = {option.name: options.get(option.name, option.default) for option in feature.options}
    edit.record.declined = [other for other in edit.record.declined if other != name]
    feature.vet(setups(edit)[name])
    if feature.after_enable:
        edit.outcome.notes.append(feature.after_enable)


def _changes(wiring: Wiring) -> list[Change]:
    rules = [Change(("permissions", "allow"), rule, add=True) for rule in wiring.allow]
    return rules + [Change(("env", key), value) for key, value in wiring.env.items()]


def _recover_record(edit: Edit) -> None:
    """With ctxtoll's home deleted, hooks and mods still show which features are on, and so whose rules those are."""
    hooks = {argv[-1] for _, _, argv in our_hooks(edit.values)}
    for name, feature in all_features().items():
        options = {option.name: option.default for option in feature.options}
        wiring = feature.wiring(Setup(options, edit.values))
        if wiring.hooks or wiring.mod:
            is_on = any(hook.name in hooks for hook in wiring.hooks) or bool(read_mod(name))
        else:
            is_on = is_ours(edit.values.get("statusLine")) if wiring.status_line else bool(hooks)
        if is_on:
            edit.record.features[name] = options
            claimed = [claim.change for claim in edit.record.claims]
            edit.record.claims += [Claim(_OWNER, change) for change in _changes(wiring) if change not in claimed]


def _wirings(edit: Edit) -> list[Wiring]:
    """Of the features that are on and that the client can take. Their files become `edit.placed`."""
    features, notes, wirings = all_features(), edit.outcome.notes, []
    version = client_version() if edit.record.features else None
    edit.placed = {}
    for name, setup in setups(edit).items():
        wiring = features[name].wiring(setup)
        if lack := shortfall(name, features[name], wiring, version):
            notes.append(f"{lack.text} {lack.fix}")
        if not can_wire(wiring, version):
            continue
        wirings.append(wiring)
        edit.outcome.features.append(name)
        if wiring.mod:
            edit.placed |= mod_files(name, features[name].summary, wiring.mod, setup.options)
        for command, description in wiring.stubs.items():
            if is_users_command(command):
                notes.append(f"You have a /{command} of your own, so ctxtoll's was left out.")
            else:
                edit.placed |= stub_file(command, description)
    return wirings


def _rewire(choose: Callable[[Edit], None], dry_run: bool, other_line: OtherLine = "keep") -> Outcome:
    with editing(dry_run) as edit:
        if not edit.record.features:
            _recover_record(edit)
        choose(edit)
        wirings, outcome = _wirings(edit), edit.outcome
        status_line = next((wiring for wiring in wirings if wiring.status_line), None)
        wire_status_line(edit, status_line, other_line)
        if status_line and not is_ours(edit.values["statusLine"]):
            outcome.notes.append(f"You already have a status line, so it was kept. Run {OTHER_LINE_FLAGS}.")
        wire_hooks(edit, [hook for wiring in wirings for hook in wiring.hooks])
        edit.claim(_OWNER, [change for wiring in wirings for change in _changes(wiring)])
        outcome.summary = summary(edit.file.values, edit.values)
    if any(wiring.allow for wiring in wirings):
        outcome.notes += [f"{check.text} {check.fix}" for check in check_path()]
    if wirings and re.search(_CACHE_FOLDERS, Path(sys.prefix).as_posix()):
        outcome.notes.append(
            "This ctxtoll runs from a cache, and its hooks stop when that is cleared. "
            "Install it with `uv tool install` or `pipx install`, then run `ctxtoll install` again."
        )
    if any(line.startswith("+") and line.endswith(".js") for line in outcome.files):
        outcome.notes.append("In a session that is already open, type /reload-plugins.")
    return outcome
