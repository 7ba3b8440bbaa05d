"""Distilling a session into a new one. The original is only ever read."""

import os
import re
import shlex
from contextlib import ExitStack, nullcontext, suppress
from itertools import chain
from uuid import uuid4

from ctxtoll.core.errors import CtxtollError
from ctxtoll.core.units import now_ms
from ctxtoll.distill import originals, rules
from ctxtoll.distill.meter import USUAL_FLOOR_TOKENS, Fit
from ctxtoll.distill.report import Distillation, Index, Removal, Rules
from ctxtoll.distill.rewrite import Rewrite
from ctxtoll.files import journal
from ctxtoll.files.atomic import AtomicFile
from ctxtoll.files.config import load_config
from ctxtoll.files.paths import client_folders
from ctxtoll.sources.folders import folder_for, project_folders
from ctxtoll.sources.rows import RowReader
from ctxtoll.sources.side_files import copy_side_files, side_folder
from ctxtoll.sources.upkeep import title_line
from ctxtoll.store.stash import Batch

_TITLE_SUFFIX = re.compile(r" \((distilled|trimmed) [0-9a-f]{8}\)$")


def distill(path: str, level: Rules = "deep", dry_run: bool = False) -> Distillation:
    """Write a smaller copy of the transcript at `path`, or with `dry_run` only measure it.

    The copy appears at once, after the stash and the backup are on disk. A kill before that leaves only files that
    the client ignores and pruning removes.
    """
    path, session_id = os.path.abspath(path), str(uuid4())
    try:
        new_path = os.path.join(_folder_for_copy(path), f"{session_id}.jsonl")
        with nullcontext() if dry_run else originals.all_or_nothing(session_id, new_path):
            report, removed = _distill(path, new_path, session_id, level, dry_run)
    except OSError as error:
        place = f" ({error.filename})" if error.filename not in (None, path) else ""
        raise CtxtollError(
            f"Could not distil {path}: {error.strerror or error}{place}.",
            "The original is as it was, and no session was written. Fix that and try again.",
        ) from None
    except RecursionError:
        raise CtxtollError(f"{path} has a record that is nested too deeply.", "No session was written.") from None
    if not dry_run:
        entries = list(dict.fromkeys(removal.id for removal in removed))
        before, after = report.tokens_before, report.tokens_after
        with suppress(OSError):  # The copy is there, and the user must hear of it.
            journal.record("distill", session_id, "", before, after, entries, source_id=report.source_id)
    return report


def resume_command(path: str) -> str:
    """The client finds a session by its id only in its own folders."""
    folder, name = os.path.split(path)
    if os.path.realpath(os.path.dirname(folder)) in map(os.path.realpath, project_folders(client_folders())):
        return f"claude --resume {name.removesuffix('.jsonl')}"
    return "claude --resume " + (f'"{path}"' if os.name == "nt" else shlex.quote(path))


def _folder_for_copy(path: str) -> str:
    """Beside the original if that can be written to, else among the client's sessions of the current folder."""
    if os.access(folder := os.path.dirname(path), os.W_OK):
        return folder
    return os.path.join(client_folders()[0], "projects", folder_for(os.getcwd())[:200])


def _distill(
    path: str, new_path: str, session_id: str, level: Rules, dry_run: bool
) -> tuple[Distillation, list[Removal]]:
    prices = load_config().price_table()
    source_id, source_folder = os.path.splitext(os.path.basename(path))[0], side_folder(path)
    stays_beside = os.path.dirname(new_path) == os.path.dirname(path)
    backup = originals.backup_path(session_id, originals.TRANSCRIPT)
    batch = Batch()
    with open(path, "rb") as file, ExitStack() as saving:
        if dry_run:
            reader, put = RowReader(file), rules.unstored
        else:
            reader = RowReader(file, saving.enter_context(originals.backing_up(session_id)))
            put = saving.enter_context(batch).put
        rewrite = Rewrite(reader, level, session_id, put, source_id if source_folder and stays_beside else "")
        if not rewrite.has_conversation():
            raise CtxtollError(
                f"{path} is not a Claude Code session: it holds no conversation of its own.",
                "Name a session's .jsonl file, its id or its title. A subagent goes with its session.",
            )
    source_title = rewrite.title or source_id[:8]
    label = "trimmed" if level == "images" else "distilled"
    title = f"{_TITLE_SUFFIX.sub('', source_title)} ({label} {session_id[:8]})"
    measured = rewrite.meter.fit(rewrite.live)
    earlier = None if measured else originals.read_index(source_id)
    fit = measured or (Fit(earlier.floor_tokens, earlier.scale) if earlier else Fit(USUAL_FLOOR_TOKENS, 1))
    removed, lines = rewrite.removals(), chain(rewrite.lines(), [title_line(session_id, title)])
    if dry_run:
        size = sum(map(len, lines))
    else:
        os.makedirs(os.path.dirname(new_path), 0o700, exist_ok=True)
        if source_folder:
            originals.back_up_folder(source_folder, session_id)
            copy_side_files(source_folder, new_path.removesuffix(".jsonl"), session_id)
        names = source_id, path, source_title, session_id, new_path, title
        originals.write_index(Index(originals.FORMAT, now_ms(), level, *names, fit.floor_tokens, fit.scale, removed))
        with AtomicFile(new_path) as copy:
            size = sum(map(copy.write, lines))
    kinds = rewrite.meter.shares(rewrite.live, fit, reader.size, size)
    before, after = sum(kind.tokens_before for kind in kinds), sum(kind.tokens_after for kind in kinds)
    report = Distillation(
        session_id=None if dry_run else session_id,
        path=None if dry_run else new_path,
        title=None if dry_run else title,
        resume=None if dry_run else resume_command(new_path),
        backup=None if dry_run else backup,
        index=None if dry_run else originals.backup_path(session_id, originals.INDEX),
        source_id=source_id,
        source_path=path,
        source_title=source_title,
        rules=level,
        bytes_before=reader.size,
        bytes_after=size,
        tokens_before=before,
        tokens_after=after,
        calibrated=bool(measured or earlier),
        kinds=kinds,
        payoff=rewrite.meter.payoff(before, after, fit.floor_tokens, prices, now_ms()),
        stashed=len(batch.ids),
        skipped_lines=reader.broken_lines,
        mended_links=0 if level == "images" else rewrite.chain.mended_links,
    )
    return report, removed
