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


def select(history: History, query: Query) -> Selection:
    """Both days are included."""
    calendar = history.calendar
    today = calendar.day(history.now_ms)
    since_ms = calendar.start_ms(parse_day(query.since, today)) if query.since else 0
    until_ms = calendar.end_ms(parse_day(query.until, today)) if query.until else NEVER
    if query.since and query.until and parse_day(query.since, today) > parse_day(query.until, today):
        raise CtxtollError(f"--since {query.since} is after --until {query.until}.", "Swap the two.")
    projects = _projects_named(query.project, load_projects(history.ledger)) if query.project else None
    return Selection(since_ms, until_ms, projects)


def _projects_named(text: str, projects: list[str]) -> tuple[str, ...]:
    """By path, else by folder name, else by any part of the path."""
    path, name = project_of(os.path.abspath(os.path.expanduser(text))), text.casefold()
    is_path = text.startswith((".", "~")) or os.path.isabs(text)
    return (
        tuple(project for project in projects if project == text or (is_path and project == path))
        or tuple(
            project for project in projects if name in (folder_name(project).casefold(), folder_for(project).lower())
        )
        or tuple(project for project in projects if (path.casefold() if is_path else name) in project.casefold())
    )
