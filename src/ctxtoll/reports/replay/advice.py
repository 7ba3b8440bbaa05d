"""The actions that would save this user most."""

import os

from msgspec import Struct

from ctxtoll.core.window import LARGE_WINDOW, compaction_tokens
from ctxtoll.files.state import read_object
from ctxtoll.ingest.history import History
from ctxtoll.install.record import read_record
from ctxtoll.install.settings import settings_path
from ctxtoll.reports.query import Query, select
from ctxtoll.reports.replay.plans import DEFAULT, LEVERS
from ctxtoll.reports.replay.report import run_levers, total_usd, worthwhile

_ACTIONS = 3


class Action(Struct, frozen=True):
    """`saving_usd` is replayed, for this action alone: the savings overlap and do not add up."""

    name: str
    title: str
    saving_usd: float
    command: str


def best_actions(history: History, query: Query) -> list[Action]:
    """The greatest saving first. What the user has switched on already is left out."""
    _, _, singles = run_levers(history, select(history, query))
    default_usd = total_usd(singles[DEFAULT])
    actions = [
        Action(name, LEVERS[name].title, round(default_usd - total_usd(singles[name]), 9), LEVERS[name].command)
        for name in worthwhile(singles).values()
    ]
    return [action for action in actions if action.saving_usd >= 0.01 and not _in_force(action.name)][:_ACTIONS]


def _in_force(name: str) -> bool:
    lever, settings = LEVERS[name], read_object(settings_path())
    if lever.family == "compact":
        variables = settings["env"] if isinstance(settings.get("env"), dict) else {}
        return compaction_tokens(LARGE_WINDOW, "", settings, os.environ | variables) <= lever.plan.compact_window
    if lever.family == "cache":
        return name == f"cache-{settings.get('promptCacheTtl')}"
    return lever.family in read_record().features
