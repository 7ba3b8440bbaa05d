"""What could leave this project's floor, ranked by what it costs on this user's history."""

import os

from msgspec import Struct

from ctxtoll.audit.answer import Answer
from ctxtoll.audit.finding import Finding, Scene, Use
from ctxtoll.audit.fix import applied_fixes
from ctxtoll.audit.heavy import instruction_findings, server_findings
from ctxtoll.audit.offers import read_offer
from ctxtoll.audit.probe import Prober
from ctxtoll.audit.tool_search import tool_search_findings
from ctxtoll.audit.unused import unused_findings
from ctxtoll.core.units import DAY_MS
from ctxtoll.ingest.history import History
from ctxtoll.reports.query import Query
from ctxtoll.reports.why.habits import in_use
from ctxtoll.sources.folders import project_of
from ctxtoll.store.floors import floor_toll
from ctxtoll.store.sessions import load_sessions, transcript_path
from ctxtoll.store.spend import Selection, history_span

_MONTH_DAYS = 30
_FEWEST_DAYS = 7  # One busy afternoon does not stand for a month.
_LATEST_SESSIONS = 20


class Audit(Struct, frozen=True):
    project: str
    floor_tokens: int
    sessions: int
    priced_days: int
    findings: list[Finding]
    uncounted: list[str]
    applied: list[str]


def audit(history: History, prober: Prober, answer: Answer) -> Audit:
    project = project_of(os.path.realpath(prober.project))
    scene = Scene(prober, answer, _use(history, project))
    findings = list(tool_search_findings(scene))
    findings += unused_findings(scene, search_comes_on=any(finding.supported for finding in findings))
    findings += [*server_findings(scene), *instruction_findings(scene)]
    days = 0
    if span := history_span(history.ledger):
        days = min((span[1] - span[0]) // DAY_MS + 1, _MONTH_DAYS)
        since_ms = max(span[1] - _MONTH_DAYS * DAY_MS, 0)
        everywhere = floor_toll(history.ledger, history.prices, Selection(since_ms))
        here = floor_toll(history.ledger, history.prices, Selection(since_ms, projects=(project,)))
        for finding in findings:
            if toll := here if finding.project_only else everywhere:
                finding.usd_per_month = round(finding.tokens * toll * _MONTH_DAYS / max(days, _FEWEST_DAYS), 6)
    findings.sort(key=lambda finding: (-(finding.usd_per_month or 0), -finding.tokens))
    uncounted = prober.uncounted(answer)
    return Audit(prober.project, answer.total_tokens, scene.use.sessions, days, findings, uncounted, applied_fixes())


def _use(history: History, project: str) -> Use:
    used = in_use(history, Query())
    sessions = sorted(load_sessions(history.ledger).values(), key=lambda session: -session.last_ms)
    nearest = sorted(sessions, key=lambda session: session.project != project)[:_LATEST_SESSIONS]
    paths = (transcript_path(history.ledger, session.id) for session in nearest)
    return Use(
        sessions=used.sessions,
        last_ms=sessions[0].last_ms if sessions else 0,
        has_project=any(session.project == project for session in sessions),
        tools=used.tools,
        mcp_servers=used.mcp_servers,
        skills=used.skills,
        agent_types=used.agent_types,
        offers=[offer for path in paths if path and (offer := read_offer(path)).deferring],
    )
