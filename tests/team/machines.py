"""Acting as one machine or another within the test's process."""

import os
import shutil
from unittest import mock

import msgspec
import pytest

from ctxtoll.core.units import folder_name
from ctxtoll.ingest.history import use_history
from ctxtoll.reports.floor import floor_report
from ctxtoll.reports.hidden import hidden_report
from ctxtoll.reports.query import Query
from ctxtoll.reports.usage import usage
from tests.support.home import ScratchHome


def another(home, name, *transcripts):
    """A second machine, with copies of these transcripts as they are now."""
    other = ScratchHome(home.path / name)
    for transcript in transcripts:
        (target := other.claude / transcript.path.relative_to(home.claude)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(transcript.path, target)
    return other


def push(home, url, machine="laptop"):
    from ctxtoll.team.push import push

    with mock.patch.dict(os.environ, home.env):
        return use_history(lambda history: push(history.ledger, history.prices, url, machine))


def on_team(url, report, *arguments, **query):
    from ctxtoll.reports.team import use_team_history

    return use_team_history(url, lambda history: report(history, Query(**query), *arguments), query.get("timezone"))


def requests_by(url, kind):
    return {row.key: row.requests for row in on_team(url, usage, kind).rows}


def _shared(value, field=""):
    """Without what only one side knows, with projects by name, and in an order that ties leave alone."""
    if isinstance(value, dict):
        apart = ("name", "skipped_lines", "switch", "member", "machine", "by_member", "by_machine")
        return {key: _shared(part, key) for key, part in value.items() if key not in apart}
    if isinstance(value, list):
        return sorted(
            map(_shared, value),
            key=lambda part: str(part.get("key", part.get("session_id")) if isinstance(part, dict) else part),
        )
    if isinstance(value, float):
        return pytest.approx(value, abs=2e-6)
    return folder_name(value) if field in ("key", "project") and value else value


def assert_same_reports(url, **query):
    """The team database against this test's own ledger."""
    from ctxtoll.reports.team import use_team_history

    def reports(history):
        asked = Query(**query)
        kinds = "daily", "weekly", "monthly", "session", "project", "model", "blocks"
        return {
            **{kind: usage(history, asked, kind, breakdown=True) for kind in kinds},
            **{f"hidden by {by}": hidden_report(history, asked, by) for by in (None, "model", "version", "week")},
            "floor": floor_report(history, asked),
        }

    local = msgspec.to_builtins(use_history(reports, timezone=query.get("timezone")))
    shared = msgspec.to_builtins(use_team_history(url, reports, query.get("timezone")))
    for name in local:
        assert _shared(shared[name]) == _shared(local[name]), name
    return local
