"""Applying findings one at a time, and keeping only those that lower the floor: savings do not add up."""

from collections.abc import Sequence

from msgspec import Struct

from ctxtoll.audit.answer import Answer
from ctxtoll.audit.finding import Finding
from ctxtoll.audit.probe import NOISE_TOKENS, Prober
from ctxtoll.core.errors import CtxtollError
from ctxtoll.files.journal import record
from ctxtoll.install.editing import Edit, Outcome, change_settings, changes_by_owner, editing
from ctxtoll.install.settings import read_settings

_OWNER = "floor:"


class Step(Struct, frozen=True):
    id: str
    title: str
    kept: bool
    tokens_before: int
    tokens_after: int
    reason: str = ""  # Why it was taken back.


class Fix(Struct, frozen=True):
    tokens_before: int
    tokens_after: int
    steps: list[Step]
    diff: str
    backup: str


def applied_fixes() -> list[str]:
    return [owner.removeprefix(_OWNER) for owner in changes_by_owner() if owner.startswith(_OWNER)]


def preview(findings: Sequence[Finding]) -> Outcome:
    with editing(dry_run=True) as edit:
        for finding in findings:
            _add(edit, finding)
    return edit.outcome


def fix(prober: Prober, before: Answer, findings: Sequence[Finding]) -> Fix:
    """An error or an interrupt takes back the change being tried, and leaves those already proven."""
    original, backups, steps = read_settings(), [], []
    floor = before
    # Tool search goes first: it loses nothing, and changes what the others are worth.
    for finding in sorted(findings, key=lambda finding: finding.id != "tool-search"):
        earlier = changes_by_owner().get(_OWNER + finding.id, [])
        reason = "interrupted"
        try:
            with editing(dry_run=False) as edit:
                _add(edit, finding)
            backups.append(edit.outcome.backup)
            after = prober.ask()
            reason = _objection(floor, after)
        finally:
            if reason:
                change_settings(_OWNER + finding.id, earlier)
        steps.append(Step(finding.id, finding.title, not reason, floor.total_tokens, after.total_tokens, reason))
        if not reason:
            project = prober.project if finding.project_only else ""
            record("floor", "", "", floor.total_tokens, after.total_tokens, name=finding.id, project=project)
            floor = after
    backup = backups[0] if backups else ""
    return Fix(before.total_tokens, floor.total_tokens, steps, original.diff(read_settings().text), backup)


def undo(ids: Sequence[str], dry_run: bool = False) -> Outcome:
    """The named fixes, or with no names, all."""
    applied = applied_fixes()
    for id in ids:
        if id not in applied:
            raise CtxtollError(f"No fix named {id!r} is applied.", f"Applied: {', '.join(applied) or 'none'}.")
    with editing(dry_run) as edit:
        for id in ids or applied:
            edit.claim(_OWNER + id, [])
    for id in [] if dry_run else ids or applied:
        record("floor", name=id, undone=True)
    return edit.outcome


def _add(edit: Edit, finding: Finding) -> None:
    owner = _OWNER + finding.id
    edit.claim(owner, [*(claim.change for claim in edit.record.claims if claim.owner == owner), *finding.changes])


def _objection(before: Answer, after: Answer) -> str:
    if lost := {server.name for server in after.absent} & {server.name for server in before.connected}:
        return f"{min(lost)} did not start this time, so the effect is unknown"
    return "" if after.total_tokens < before.total_tokens - NOISE_TOKENS else "it did not lower the floor"
