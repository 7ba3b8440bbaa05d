"""The stash's size, what pruning freed, and the sessions to pick from."""

from ctxtoll.core.units import count, duration, folder_name, now_ms, tokens
from ctxtoll.distill.choosing import Candidate
from ctxtoll.distill.prune import GRACE_SECONDS, Holdings, Pruned
from ctxtoll.terminal.console import heading, make_console, show, table
from ctxtoll.terminal.distill import size


def draw_holdings(report: Holdings) -> None:
    backups = report.backups
    show(
        heading(f"Stash: {count(report.entries, 'item')}, {size(report.bytes)}", report.path),
        heading(f"Backups: {count(len(backups), 'session')}, {size(sum(backup.bytes for backup in backups))}"),
    )
    if backups:
        rows = [
            [one.source_title, one.source_id[:8], one.session_id[:8], duration(now_ms() - one.at_ms), size(one.bytes)]
            for one in backups
        ]
        show("", table(["~Session", "Original", "Copy", ">Age", ">Size"], rows, make_console().width, drop=[2]))


def draw_pruned(report: Pruned) -> None:
    backups = f" and {count(report.removed_backups, 'backup')}" if report.removed_backups else ""
    show(
        f"{'Would remove' if report.dry_run else 'Removed'} {count(report.removed_entries, 'item')}{backups}: "
        f"{size(report.freed_bytes)}. Kept {report.kept_entries:,} that sessions name."
    )
    if report.recent_entries:
        show(f"Also kept {report.recent_entries:,} from the last {GRACE_SECONDS // 60} minutes, which may be in use.")


def draw_candidates(candidates: list[Candidate]) -> None:
    console = make_console(stderr=True)
    rows = [
        [
            *(str(number), one.name, folder_name(one.project), duration(now_ms() - one.last_ms)),
            *(tokens(one.context_tokens) if one.context_tokens else "", size(one.bytes)),
        ]
        for number, one in enumerate(candidates, 1)
    ]
    show(
        table([">#", "~Session", "~Project", ">Idle", ">Context", ">File"], rows, console.width, [2, 3]),
        console=console,
    )
