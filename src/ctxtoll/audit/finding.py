"""What the audit looks at, and what it finds."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from ctxtoll.audit.answer import Answer
from ctxtoll.audit.offers import Offer
from ctxtoll.audit.probe import Prober
from ctxtoll.install.record import Change


class Use(Struct, frozen=True):
    """What the whole history shows being called, in any project. With no sessions, it shows nothing."""

    sessions: int
    last_ms: int
    has_project: bool
    tools: Collection[str]
    mcp_servers: Collection[str]
    skills: Collection[str]
    agent_types: Collection[str]
    offers: Sequence[Offer]  # Of recent sessions: this project's first, and the latest first.


class Scene(Struct, frozen=True):
    prober: Prober
    answer: Answer
    use: Use


class Finding(Struct, kw_only=True):
    """`floor fix` can apply its `changes`, and `--yes` does where it is `supported`. With none, it is advice."""

    id: str
    title: str
    detail: str = ""
    tokens: int = 0
    usd_per_month: float | None = None
    project_only: bool = False
    supported: bool = False
    loses: str = ""
    changes: list[Change] = []


def deny(rule: str) -> Change:
    return Change(("permissions", "deny"), rule, add=True)


def listed(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)
