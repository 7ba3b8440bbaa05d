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
    """This machine's ledger, the generated machine of the `demo`, or a team's `database`."""

    demo: bool = False
    database: str | None = None
    is_public: bool = False  # Other machines reach it, under names that it cannot know.

    @property
    def views(self) -> list[str]:
        return ["spend", "floor"] if self.database else list(VIEWS)  # The others need transcripts.

    @property
    def groupings(self) -> list[str]:
        if self.database:
            return ["member", "machine", "project", "model", "token kind"]
        return ["model", "project", "token kind", "branch"]

    def offers(self, job: str) -> bool:
        if self.database and job in ACTIONS:
            return False
        return job == "setup" or any(job in VIEWS[view] for view in self.views)

    def use_history(self, work: "Callable[[History], T]", notify: Callable[[str], None]) -> T:
        if self.database:
            from ctxtoll.reports.team import use_team_history

            return use_team_history(self.database, work)
        from ctxtoll.ingest.history import use_history  # Only workers read. The server itself stays light.

        return use_history(work, notify)


class Job(Struct, frozen=True):
    """One request of the page, as the server hands it to a worker."""

    source: Source
    name: str
    arguments: dict[str, str]
