"""What the user asked about, in their words, and the requests that it stands for."""

import os

from msgspec import Struct

from ctxtoll.core.calendar import parse_day
from ctxtoll.core.errors import CtxtollError
from ctxtoll.core.prices import NEVER
from ctxtoll.core.units import folder_name
from ctxtoll.ingest.history import History
from ctxtoll.sources.folders import folder_for, project_of
from ctxtoll.store.sessions import load_projects
from ctxtoll.store.spend import Selection


class Query(Struct, frozen=True):
    since: str | None = None
    until: str | None = None
    project: str | None = None
    timezone: str | None = None
    member: str | None = None
    machine: str | None = None


def select(history: History, query: Query) -> Selection:
    """Both days are included."""
    calendar = history.calendar
    today = calendar.day(history.now_ms)
    since_ms = calendar.start_ms(parse_day(query.since, today)) if query.since else 0
    until_ms = calendar.end_ms(parse_day(query.until, today)) if query.until else NEVER
    if query.since and query.until and parse_day(query.since, today) > parse_day(query.until, today):
        raise CtxtollError(f"--since {query.since} is after --until {query.until}.", "Swap the two.")
    projects = None
    if text := query.project:
        is_named_by_path = history.is_team and _is_path(text)  # A team database has only the folders' names.
        projects = _projects_named(
            folder_name(_path(text)) if is_named_by_path else text, load_projects(history.ledger)
        )
    if query.member or query.machine:
        require_team(history, "member" if query.member else "machine")
    members, machines = ((name,) if name else None for name in (query.member, query.machine))
    return Selection(since_ms, until_ms, projects, None, members, machines)


def require_team(history: History, grouping: str) -> None:
    if not history.is_team:
        raise CtxtollError(f"Only a team database has {grouping}s.", "Add --database URL. See `ctxtoll team --help`.")


def _path(text: str) -> str:
    return project_of(os.path.abspath(os.path.expanduser(text)))


def _is_path(text: str) -> bool:
    return text.startswith((".", "~")) or os.path.isabs(text)


def _projects_named(text: str, projects: list[str]) -> tuple[str, ...]:
    """By path, else by folder name, else by any part of the path."""
    path, name, is_path = _path(text), text.casefold(), _is_path(text)
    return (
        tuple(project for project in projects if project == text or (is_path and project == path))
        or tuple(
            project for project in projects if name in (folder_name(project).casefold(), folder_for(project).lower())
        )
        or tuple(project for project in projects if (path.casefold() if is_path else name) in project.casefold())
    )
