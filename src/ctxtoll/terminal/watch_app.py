"""The live watcher's screen and keys."""

from collections.abc import Callable
from typing import ClassVar

from rich.console import Group
from rich.text import Text
from textual import work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from ctxtoll.core.errors import CtxtollError
from ctxtoll.core.units import MINUTE_MS
from ctxtoll.live.watch import Snapshot, Watched
from ctxtoll.terminal.console import label
from ctxtoll.terminal.watch import detail, picture

_SORTS: dict[str, Callable[[Watched], float | str]] = {
    "context": lambda row: -row.context_tokens,
    "burn": lambda row: -row.burn.short,
    "next turn": lambda row: -(row.next_turn_usd or 0),
    "activity": lambda row: -row.last_ms,
    "name": lambda row: row.name.casefold(),
}


class WatchApp(App[None]):
    CSS = "#keys { dock: bottom; height: 1; } VerticalScroll { scrollbar-size: 0 0; }"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q,escape,ctrl+c", "quit", priority=True),
        Binding("s", "sort"),
        Binding("up,k", "move(-1)", priority=True),
        Binding("down,j", "move(1)", priority=True),
        Binding("enter,d", "detail"),
    ]

    def __init__(self, first: Snapshot, look: Callable[[], Snapshot], interval_seconds: float) -> None:
        super().__init__(ansi_color=True)
        self._snapshot, self._look, self._interval_seconds = first, look, interval_seconds
        self._sort = next(iter(_SORTS))
        self._selected: str | None = None
        self._detailed = False
        self._trouble = ""
        self._drawn: object = None

    def compose(self) -> ComposeResult:
        yield VerticalScroll(Static(id="picture"))
        yield Static(id="keys")

    def on_mount(self) -> None:
        self._draw()
        self.set_timer(self._interval_seconds, self._read)

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    @work(thread=True)
    def _read(self) -> None:
        try:
            snapshot, trouble = self._look(), ""
        except (CtxtollError, OSError) as error:
            snapshot, trouble = self._snapshot, f"Not updated: {error}"
        self.call_from_thread(self._take, snapshot, trouble)

    def _take(self, snapshot: Snapshot, trouble: str) -> None:
        self._snapshot, self._trouble = snapshot, trouble
        self._draw()
        # Timed from the end of a read, so that slow ones cannot pile up.
        self.set_timer(self._interval_seconds, self._read)

    def _rows(self) -> list[Watched]:
        return sorted(self._snapshot.sessions, key=_SORTS[self._sort])

    def _draw(self) -> None:
        snapshot, rows = self._snapshot, self._rows()
        view = self._sort, self._selected, self._detailed, self._trouble, self.size
        drawn = rows, snapshot.burn_series, snapshot.quota, snapshot.at_ms // MINUTE_MS, view
        if drawn == self._drawn:
            return  # Painting is most of what an idle watcher would cost.
        self._drawn = drawn
        details = [detail(row, snapshot.at_ms) for row in rows if self._detailed and row.session_id == self._selected]
        whole = Group(picture(snapshot, self.size.width, rows, self._selected), Text(), *details)
        self.query_one("#picture", Static).update(whole)
        keys = label(self._trouble, "red") or label(f"q quit  ↑↓ ⏎ detail  s sort: {self._sort}", "dim")
        self.query_one("#keys", Static).update(keys)

    def action_sort(self) -> None:
        names = list(_SORTS)
        self._sort = names[(names.index(self._sort) + 1) % len(names)]
        self._draw()

    def action_move(self, step: int) -> None:
        if ids := [row.session_id for row in self._rows()]:
            index = (ids.index(self._selected) + step) % len(ids) if self._selected in ids else 0
            self._selected = ids[index]
            self.query_one(VerticalScroll).scroll_to(y=max(0, index + 5 - self.size.height), animate=False)
        self._draw()

    def action_detail(self) -> None:
        self._detailed = not self._detailed
        self.action_move(0)
