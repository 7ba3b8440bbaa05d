"""How sessions tend to go, and what they use."""

from collections import Counter
from math import ceil
from statistics import median

from msgspec import Struct

from ctxtoll.core import trace as t
from ctxtoll.ingest.history import History
from ctxtoll.ingest.study import study_sessions
from ctxtoll.reports.query import Query, select
from ctxtoll.reports.why.attribution import MAIN, Conduct, accounts
from ctxtoll.reports.why.causes import mcp_server, select_sessions
from ctxtoll.store.spend import Selection

LARGE_TOKENS = 150_000


class Habits(Struct, frozen=True):
    """Contexts are of main conversations. A figure with nothing to measure is None."""

    sessions: int
    median_starting_tokens: int | None
    growth_tokens_per_request: int | None
    mean_context_tokens: int | None
    share_of_sessions_past_150k: float | None
    typed_tokens: int
    reread_tokens: int
    top_tenth_share_of_spend: float | None


class InUse(Struct, frozen=True):
    """How often each was called. `skills` includes slash commands; `sessions` is how many were looked at."""

    sessions: int
    tools: dict[str, int]
    mcp_servers: dict[str, int]
    skills: dict[str, int]
    agent_types: dict[str, int]


def habits(history: History, query: Query, session: str | None = None) -> Habits:
    selection = select_sessions(history, query, session)[0]
    costs, conducts, typed, reread = [], [], 0, 0
    for _, tally, account in study_sessions(history, selection, accounts(history.prices)):
        costs.append(tally.priced_usd)
        conducts += [account.conduct] * bool(account.conduct.requests)
        typed += sum(share.tokens for share in account.shares if share.cause == t.PROMPT)
        reread += tally.cache_read_tokens
    starts = [conduct.starting_tokens for conduct in conducts if conduct.starting_tokens]
    requests = sum(conduct.requests for conduct in conducts)
    growing = sum(conduct.growth_requests for conduct in conducts)
    top_tenth = sorted(costs, reverse=True)[: ceil(len(costs) / 10)]
    return Habits(
        len(costs),
        round(median(starts)) if starts else None,
        round(sum(conduct.grown_tokens for conduct in conducts) / growing) if growing else None,
        round(sum(conduct.carried_tokens for conduct in conducts) / requests) if requests else None,
        sum(conduct.peak_tokens > LARGE_TOKENS for conduct in conducts) / len(conducts) if conducts else None,
        typed,
        reread,
        round(sum(top_tenth) / sum(sorted(costs)), 9) if any(costs) else None,
    )


def conduct_by_session(history: History, selection: Selection) -> dict[str, Conduct]:
    found = study_sessions(history, selection, accounts(history.prices))
    return {session_id: account.conduct for session_id, _, account in found}


def in_use(history: History, query: Query) -> InUse:
    """The built-in tools, MCP servers, skills and agent types that the history shows being called."""
    found = [account for _, _, account in study_sessions(history, select(history, query), accounts(history.prices))]
    tools, servers, skills, agents = (Counter[str]() for _ in range(4))
    for share in (share for account in found for share in account.shares):
        if share.cause == t.FLOOR and share.agent != MAIN:
            agents[share.agent] += 0  # A workflow or a skill can start an agent without a call.
        if not share.uses:
            continue
        if server := mcp_server(share.tool):
            servers[server] += share.uses
        elif share.cause == t.CALL:
            tools[share.tool] += share.uses
        if share.tool in (t.SKILL_TOOL, t.SLASH_COMMAND):
            skills[share.subject] += share.uses
        elif share.tool in t.AGENT_TOOLS:
            agents[share.subject] += share.uses
    sessions = sum(account.conduct.requests > 0 for account in found)
    return InUse(
        sessions, dict(tools), dict(servers), dict(skills), {name: calls or 1 for name, calls in agents.items()}
    )
