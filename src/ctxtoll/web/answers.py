"""The reports behind each of the page's requests."""

import os
from collections.abc import Callable

import msgspec
from msgspec import Struct

from ctxtoll import __version__
from ctxtoll.audit.probe import Probe, Prober, probe
from ctxtoll.core.errors import CtxtollError
from ctxtoll.core.units import count
from ctxtoll.demo.audit import demo_audit
from ctxtoll.distill.choosing import transcript_of
from ctxtoll.distill.originals import read_index
from ctxtoll.distill.report import Rules
from ctxtoll.distill.session import distill
from ctxtoll.files.paths import client_folders
from ctxtoll.ingest.history import History
from ctxtoll.live.guard_status import guard_status
from ctxtoll.live.watch import watch
from ctxtoll.reports.audit import Audit, audit
from ctxtoll.reports.floor import floor_report
from ctxtoll.reports.query import Query
from ctxtoll.reports.replay.report import replay
from ctxtoll.reports.savings import savings
from ctxtoll.reports.session import session_report
from ctxtoll.reports.spend import spend
from ctxtoll.reports.spreadsheet import spend_csv, usage_csv
from ctxtoll.reports.treemap import treemap
from ctxtoll.reports.usage import usage
from ctxtoll.store.sessions import load_projects, load_session, load_sessions, load_skipped_lines
from ctxtoll.store.spend import history_span
from ctxtoll.web.source import Source

_SERIES = 7  # More colours than this cannot be told apart.
_PROBE_SECONDS = 30


class Asked(Struct, frozen=True, forbid_unknown_fields=True):
    since: str | None = None
    until: str | None = None
    project: str | None = None
    member: str | None = None
    machine: str | None = None
    session: str | None = None
    by: str = "model"
    rules: Rules = "deep"
    preview: bool = True

    @property
    def query(self) -> Query:
        return Query(self.since, self.until, self.project, member=self.member, machine=self.machine)


class _Measured(Struct):
    probe: Probe
    audit: Audit


def _session_id(history: History, asked: Asked) -> str:
    """Only a whole id will do. The command line also takes a path or a name, and a page must not."""
    if not asked.session or asked.session not in load_sessions(history.ledger):
        raise CtxtollError("No session has this id.", "Choose one under Sessions.")
    return asked.session


def _warnings(history: History) -> list[str]:
    """Why every figure may be short."""
    if history.is_team:
        from ctxtoll.reports.team import team_notes

        return team_notes(history, Query())
    warnings = []
    if strange := history.update.strange_replies:
        lines = count(strange, "transcript line")
        warnings.append(f"The usual token counts are missing from {lines}, so totals are short. Run `ctxtoll doctor`.")
    if unreadable := history.update.unreadable:
        files = count(len(unreadable), "file")
        warnings.append(f"Could not read {files}, so totals may be short. Run `ctxtoll doctor`.")
    return warnings


def _setup(history: History, _: Asked, source: Source) -> object:
    # Telemetry alone is a history too: CI may send nothing else.
    spans = [history_span(history.ledger, table) for table in ("quarters", "event_quarters")]
    return {
        "version": __version__,
        "demo": source.demo,
        "views": source.views,
        "groupings": source.groupings,
        "can_audit": source.offers("audit"),
        "projects": load_projects(history.ledger),
        "timezone": history.calendar.name,
        "today": history.calendar.day(history.now_ms),
        "history_starts": min((history.calendar.day(span[0]) for span in spans if span), default=None),
        "prices_date": history.prices.date,
        "client_folders": [] if history.is_team else client_folders(),
        "skipped_lines": 0 if history.is_team else sum(load_skipped_lines(history.ledger).values()),
        "warnings": _warnings(history),
    }


def _now(history: History, *_: object) -> object:
    today = usage(history, Query(since="today"), "daily").totals
    return {"watch": watch(history), "guard": guard_status(history), "today": today}


def _spend_csv(history: History, asked: Asked, source: Source) -> str:
    if asked.by not in source.groupings:
        raise CtxtollError(f"Cannot group by {asked.by!r}.", f"Choose one of: {', '.join(source.groupings)}.")
    return spend_csv(spend(history, asked.query, [asked.by]), asked.by)


def _why(history: History, asked: Asked, _: Source) -> object:
    return treemap(history, asked.query, _session_id(history, asked) if asked.session else None)


def _distill(history: History, asked: Asked, _: Source) -> object:
    report = distill(transcript_of(history.ledger, _session_id(history, asked)), asked.rules, asked.preview)
    return {"distillation": report, "index": read_index(report.session_id or "")}


def _audit(history: History, asked: Asked, source: Source) -> _Measured:
    """Of the session's project. This starts the client and its MCP servers."""
    project = load_session(history.ledger, _session_id(history, asked)).project or ""
    if source.demo:
        return msgspec.convert(demo_audit(project), _Measured)
    if not os.path.isdir(project):
        hint = "Choose another project, or run `ctxtoll floor audit` in the folder."
        raise CtxtollError(f"The project's folder {project} is not on this machine.", hint)
    prober = Prober(os.path.realpath(project), _PROBE_SECONDS)
    return _Measured(probe(prober), audit(history, prober, prober.ask()))


ANSWERS: dict[str, Callable[[History, Asked, Source], object]] = {
    "setup": _setup,
    "now": _now,
    "spend": lambda history, asked, source: spend(history, asked.query, source.groupings, _SERIES),
    "spend.csv": _spend_csv,
    "sessions": lambda history, asked, _: usage(history, asked.query, "session"),
    "sessions.csv": lambda history, asked, _: usage_csv(usage(history, asked.query, "session")),
    "session": lambda history, asked, _: session_report(history, _session_id(history, asked)),
    "why": _why,
    "floor": lambda history, asked, _: floor_report(history, asked.query),
    "savings": lambda history, asked, _: savings(history, asked.query),
    "replay": lambda history, asked, _: replay(history, asked.query),
    "distill": _distill,
    "audit": _audit,
}
