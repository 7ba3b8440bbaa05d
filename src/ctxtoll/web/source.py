"""What the dashboard looks at, and so which views and groupings it has."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct

if TYPE_CHECKING:
    from ctxtoll.ingest.history import History

T = TypeVar("T")

# Each view, with the reports and actions that it may ask for.
VIEWS = {
    "now": ("now", "distill"),
    "spend": ("spend", "spend.csv"),
    "sessions": ("sessions", "sessions.csv", "session", "distill"),
    "why": ("why",),
    "floor": ("floor", "audit"),
    "savings": ("savings", "replay"),
}
# These write a session or start the client, so only a POST runs them.
ACTIONS = ("distill", "audit")


class Source(Struct, frozen=True):
    """This machine's ledger, or with `demo` the generated machine that this process was pointed at."""

    demo: bool = False

    @property
    def views(self) -> list[str]:
        return list(VIEWS)

    @property
    def groupings(self) -> list[str]:
        return ["model", "project", "token kind", "branch"]

    def offers(self, job: str) -> bool:
        return job == "setup" or any(job in VIEWS[view] for view in self.views)

    def use_history(self, work: "Callable[[History], T]", notify: Callable[[str], None]) -> T:
        from ctxtoll.ingest.history import use_history  # Only workers read. The server itself stays light.

        return use_history(work, notify)


class Job(Struct, frozen=True):
    """One request of the page, as the server hands it to a worker."""

    source: Source
    name: str
    arguments: dict[str, str]
