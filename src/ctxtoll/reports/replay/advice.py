"""The actions that would save this user most, from a replay that is quick on any history."""

import os
from zlib import crc32

from msgspec import Struct
from msgspec.structs import replace

from ctxtoll.core.prices import plain_model
from ctxtoll.core.window import LARGE_WINDOW, compaction_tokens
from ctxtoll.files.state import read_object
from ctxtoll.ingest.history import History
from ctxtoll.install.record import read_record
from ctxtoll.install.settings import settings_path
from ctxtoll.reports.replay.plans import AUTOPILOT, COLD_ONLY, LEVERS, Plan, combined, worthwhile
from ctxtoll.reports.replay.sessions import run_plans
from ctxtoll.store.spend import BY_MODEL, Selection, Tally, sum_spend

_ACTIONS = 3
SAMPLE_SESSIONS, SAMPLE_REQUESTS = 100, 10_000
# A running session is replayed again only once it has grown by this share.
_SLACK = 0.1
# Each of these variables beats the settings that the family's levers change.
_OVERRIDES = {
    "compact": {"CLAUDE_CODE_AUTO_COMPACT_WINDOW", "CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"},
    "cache": {"FORCE_PROMPT_CACHING_5M", "CLAUDE_CODE_PROMPT_CACHE_TTL"},
}


class Action(Struct, frozen=True):
    """`saving_usd` is for this action alone, on top of what is on already. The savings overlap and do not add up."""

    name: str
    title: str
    saving_usd: float
    command: str
    catch: str


class Advice(Struct, frozen=True):
    """The greatest saving first. Where only some of the sessions were replayed, they stand for the rest."""

    actions: list[Action]
    replayed_sessions: int
    sessions: int


def advise(history: History, selection: Selection, tallies: dict[str, Tally]) -> Advice:
    """`tallies` has the selection's spend by session."""
    stands_for_usd = _sample(tallies)
    models = [model for (model,) in sum_spend(history.ledger, history.prices, selection, BY_MODEL)]
    current, names = _open_choices(models)
    plans = [current, *(combined([name], current) for name in names)]
    replayed = run_plans(history, replace(selection, session_ids=tuple(stands_for_usd)), "advice", plans, slack=_SLACK)
    scaled = [
        (stands_for_usd[key] / one.recorded_usd, one.outcomes) for key, one in replayed.items() if one.recorded_usd
    ]
    current_usd, *costs = (sum(scale * outcomes[at].cost_usd for scale, outcomes in scaled) for at in range(len(plans)))
    costs_usd = dict(zip(names, costs, strict=True))
    actions = []
    for name in worthwhile(costs_usd, current_usd).values():
        lever, saving_usd = LEVERS[name], round(current_usd - costs_usd[name], 9)
        if saving_usd >= 0.01:
            actions.append(Action(name, lever.title, saving_usd, lever.command, lever.catch))
    return Advice(actions[:_ACTIONS], len(scaled), len(tallies))


def _sample(tallies: dict[str, Tally]) -> dict[str, float]:
    """The sessions to replay, each with the spend that it stands for.

    This is priority sampling: a session's chance grows with its cost, so the dearest all stand for themselves. Taking
    only those would overstate every saving. The draw comes from the id, so the next run picks the same sessions.
    """
    costs = {key: one.priced_usd for key, one in tallies.items() if one.priced_usd and one.requests <= SAMPLE_REQUESTS}
    ranked = sorted([(cost * 2**32 / (crc32(key.encode()) + 1), key) for key, cost in costs.items()], reverse=True)
    chosen: list[str] = []
    requests, threshold_usd = 0, 0.0
    for priority, key in ranked:
        requests += tallies[key].requests
        if requests > SAMPLE_REQUESTS or len(chosen) == SAMPLE_SESSIONS:
            threshold_usd = priority
            break
        chosen.append(key)
    weights = {key: max(costs[key], threshold_usd) for key in chosen}
    scale = sum(costs.values()) / (sum(weights.values()) or 1)
    return {key: weight * scale for key, weight in weights.items()}


def _open_choices(models: list[str]) -> tuple[Plan, list[str]]:
    """The plan that the user follows now, and the levers that would change it."""
    settings = read_object(settings_path())
    variables = os.environ | (settings["env"] if isinstance(settings.get("env"), dict) else {})
    features = read_record().features
    in_force = [name for name in (f"cache-{settings.get('promptCacheTtl')}", *features) if name in LEVERS]
    if features.get(AUTOPILOT, {}).get("cold_only"):
        in_force[in_force.index(AUTOPILOT)] = COLD_ONLY
    limit = min(compaction_tokens(LARGE_WINDOW, plain_model(model), settings, variables) for model in models or [""])
    # Splitting is left to `replay`: its figure is too hopeful to act on unread.
    closed = {"split", *(family for family, names in _OVERRIDES.items() if any(map(variables.get, names)))}
    if limit == LARGE_WINDOW:  # Compaction is switched off, and autopilot works through it.
        closed |= {"compact", AUTOPILOT}
    names = [name for name, lever in LEVERS.items() if lever.family not in closed and name not in in_force]
    return combined(in_force, Plan(compact_tokens=limit)), names
