"""The bill by cause, or by culprit: file, command, tool, MCP server or agent."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from msgspec import Struct
from msgspec.structs import replace

from ctxtoll.core import trace as t
from ctxtoll.core.errors import CtxtollError
from ctxtoll.ingest.history import History
from ctxtoll.ingest.study import study_sessions
from ctxtoll.reports.query import Query, select
from ctxtoll.reports.usage import unpriced_models
from ctxtoll.reports.why.attribution import REBUILD, Share, accounts
from ctxtoll.store.sessions import find_session, name_of
from ctxtoll.store.spend import BY_MODEL, Selection, sum_spend, total_of

REST = "(everything else)"
_TOOL_CAUSES = (t.CALL, t.RESULT, t.IMAGE)


class Row(Struct, frozen=True):
    """`tokens` entered the context, an estimate fitted to measured growth. `calls` includes `reads` of a file."""

    key: str
    cost_usd: float | None
    tokens: int
    calls: int
    reads: int


class Totals(Struct, frozen=True):
    cost_usd: float | None
    requests: int
    unpriced_requests: int
    unexplained_usd: float


class Why(Struct, frozen=True):
    by: str
    session_id: str | None
    session_name: str | None
    unpriced_models: list[str]
    rows: list[Row]
    totals: Totals


class Branch(Struct, frozen=True):
    """A cause, a tool or reason within it, or a file or command within that."""

    key: str
    cost_usd: float
    tokens: int
    calls: int
    children: "list[Branch]"


def mcp_server(tool: str) -> str:
    return tool.split("__")[1] if tool.startswith("mcp__") else ""


def _cause(share: Share) -> str:
    if share.cause in (t.CALL, t.RESULT):
        return f"{share.tool} {share.cause.removeprefix('tool ')}"
    return f"cache rebuild: {share.tool}" if share.cause == REBUILD else share.cause


def _file(share: Share) -> str:
    attached = share.cause == t.ATTACHMENT or (share.cause == t.IMAGE and share.tool == "file")
    return share.subject if share.tool in t.FILE_TOOLS or attached else ""


GROUPINGS: dict[str, Callable[[Share], str]] = {
    "cause": _cause,
    "file": _file,
    "command": lambda share: share.subject if share.tool in t.SHELL_TOOLS else "",
    "tool": lambda share: share.tool if share.cause in _TOOL_CAUSES else "",
    "mcp": lambda share: mcp_server(share.tool),
    "agent": lambda share: share.agent,
}


def select_sessions(history: History, query: Query, session: str | None) -> tuple[Selection, str | None, str | None]:
    """The selection, and the id and name of the session if one was asked for."""
    selection = select(history, query)
    if session is None:
        return selection, None, None
    found = find_session(history.ledger, session)
    return replace(selection, session_ids=(found.id,)), found.id, name_of(found)


def all_shares(history: History, selection: Selection) -> Iterable[Share]:
    for _, _, account in study_sessions(history, selection, accounts(history.prices)):
        yield from account.shares


def why(history: History, query: Query, session: str | None = None, by: str = "cause") -> Why:
    """Dearest first. The rows add up to the `usage` total of the same selection."""
    if by not in GROUPINGS:
        raise CtxtollError(f"Cannot group by {by!r}.", f"Choose one of: {', '.join(GROUPINGS)}.")
    selection, session_id, session_name = select_sessions(history, query, session)
    key_of = GROUPINGS[by]
    sums: defaultdict[str, list[float]] = defaultdict(lambda: [0, 0, 0, 0])
    unexplained_usd = 0.0
    for share in all_shares(history, selection):
        row = sums[key_of(share) or REST]
        row[0] += share.cost_usd
        row[1] += share.tokens
        if share.cause == t.CALL:
            row[2] += share.uses
            row[3] += share.uses * (share.tool == t.READ_TOOL)
        elif share.cause == t.UNEXPLAINED:
            unexplained_usd += share.cost_usd

    by_model = sum_spend(history.ledger, history.prices, selection, BY_MODEL)
    total = total_of(by_model.values())
    rows = [
        Row(key, None if total.cost_usd is None else round(cost_usd, 9), *map(int, counts))
        for key, (cost_usd, *counts) in sums.items()
    ]
    rows.sort(key=lambda row: (row.key == REST, -(row.cost_usd or 0), -row.tokens, row.key))
    totals = Totals(total.cost_usd, total.requests, total.unpriced_requests, round(unexplained_usd, 9))
    return Why(by, session_id, session_name, unpriced_models(history, {key[0] for key in by_model}), rows, totals)


def branches(shares: list[Share], widest: int, levels: tuple[str, ...] = ("cause", "tool", "subject")) -> list[Branch]:
    """From cause to tool to file or command. Children add up to their parent; those past `widest` become one."""
    groups = defaultdict(list)
    for share in shares if levels else []:
        groups[getattr(share, levels[0])].append(share)
    if list(groups) == [""]:
        return []
    dearest = sorted(groups, key=lambda key: (-sum(share.cost_usd for share in groups[key]), key))
    named = [key for key in dearest if key][:widest]
    tree = [_branch(key, groups.pop(key), widest, levels[1:]) for key in named]
    rest = [share for group in groups.values() for share in group]
    return [*tree, _branch(REST, rest, widest, ())] if rest else tree


def _branch(key: str, shares: list[Share], widest: int, levels: tuple[str, ...]) -> Branch:
    cost_usd = round(sum(share.cost_usd for share in shares), 9)
    tokens, calls = sum(share.tokens for share in shares), sum(share.uses for share in shares)
    return Branch(key, cost_usd, tokens, calls, branches(shares, widest, levels))
