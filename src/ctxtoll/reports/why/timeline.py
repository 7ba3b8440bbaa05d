"""One session's context over time, as stacked causes."""

from collections import Counter, defaultdict
from functools import partial

from msgspec import Struct

from ctxtoll.core import trace as t
from ctxtoll.core.trace import Item
from ctxtoll.ingest.history import History
from ctxtoll.ingest.study import Conversation, Evidence, Study, study_sessions
from ctxtoll.reports.query import Query
from ctxtoll.reports.why.attribution import (
    COMPACTION,
    Shares,
    Tariff,
    agent_label,
    attribute,
    rebuild_reason,
    tracing,
)
from ctxtoll.reports.why.causes import select_sessions

BANDS = (t.FLOOR, t.SUMMARY, t.PROMPT, t.REPLY, t.THINKING, t.CALL, t.RESULT, t.IMAGE, t.ATTACHMENT, t.UNEXPLAINED)
COLD_START, SUBAGENT = "cold start", "subagent"
_DEAREST_ITEMS = 8


class Point(Struct, frozen=True):
    at_ms: int
    context_tokens: int
    cost_usd: float


class Culprit(Struct, frozen=True):
    tool: str
    subject: str
    tokens: int
    cost_usd: float


class Band(Struct, frozen=True):
    """`tokens` has one entry for each point. At every point the bands add up to the context."""

    cause: str
    tokens: list[int]
    cost_usd: float
    dearest: list[Culprit]


class Mark(Struct, frozen=True):
    """A compaction, distillation, cold start or subagent at a point. `detail` is the reason, or the agent's type."""

    point: int
    kind: str
    detail: str
    cost_usd: float


class Timeline(Struct, frozen=True):
    """One point for each request of the main conversation."""

    points: list[Point] = []
    bands: list[Band] = []
    marks: list[Mark] = []


def timeline(history: History, query: Query, session: str) -> Timeline:
    study = Study("timeline", Timeline, partial(_timeline, Tariff(history.prices)), tracing())
    found = list(study_sessions(history, select_sessions(history, query, session)[0], study))
    return found[0][2] if found else Timeline()


def _timeline(tariff: Tariff, evidence: Evidence) -> Timeline:
    if not evidence.conversations or evidence.conversations[0].trace.agent_id:
        return Timeline()
    main, *others = evidence.conversations
    points: list[Point] = []
    marks = []
    held = Counter[str]()
    heights: dict[str, list[int]] = {cause: [] for cause in BANDS}
    leaving: defaultdict[int, list[Item]] = defaultdict(list)
    replied: list[Item] = []
    for index, (step, charge) in enumerate(zip(main.trace.steps, main.charges, strict=True)):
        for item in replied + step.before:
            held[item.cause] += item.tokens
            leaving[item.until].append(item)
        for item in leaving.pop(index, []):
            held[item.cause] -= item.tokens
        replied = step.reply
        if not charge:
            continue
        cost_usd = tariff.tokens_usd(charge)
        if step.boundary:
            kind = t.DISTILLATION if step.boundary == t.DISTILLATION else COMPACTION
            marks.append(Mark(len(points), kind, step.boundary, cost_usd))
        elif index and charge.write and charge.read - main.trace.prefix_tokens < _messages(main, index) / 2:
            marks.append(Mark(len(points), COLD_START, rebuild_reason(main, index), cost_usd))
        points.append(Point(charge.at_ms, step.context_tokens, cost_usd))
        for cause in BANDS:
            heights[cause].append(held[cause])

    for other in others:
        charges = [charge for charge in other.charges if charge]
        point = max(sum(point.at_ms <= charges[0].at_ms for point in points) - 1, 0)
        if other.trace.agent_id:
            marks.append(Mark(point, SUBAGENT, agent_label(other.trace), sum(map(tariff.tokens_usd, charges))))
    shares = Shares("")
    attribute(tariff, main, shares)
    bands = [_band(cause, tokens, shares) for cause, tokens in heights.items() if any(tokens)]
    return Timeline(points, bands, sorted(marks, key=lambda mark: mark.point))


def _messages(conversation: Conversation, index: int) -> int:
    """The tokens past the prefix that a warm cache would have held."""
    step = conversation.trace.steps[index]
    return step.context_tokens - step.new_tokens - conversation.trace.prefix_tokens


def _band(cause: str, tokens: list[int], shares: Shares) -> Band:
    own = sorted((share for share in shares.values() if share.cause == cause), key=lambda share: -share.cost_usd)
    dearest = [Culprit(share.tool, share.subject, share.tokens, share.cost_usd) for share in own if share.tool]
    return Band(cause, tokens, sum(share.cost_usd for share in own), dearest[:_DEAREST_ITEMS])
