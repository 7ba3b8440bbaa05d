"""The bar that a long read shows."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import Progress

from ctxtoll.terminal.console import make_console


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    # No refreshing thread: with one running, reading could not fork its workers.
    with Progress(console=make_console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False) as bar:
        task = bar.add_task("Reading history")
        drawn = 0.0

        def advance(done: int, total: int) -> None:
            nonlocal drawn
            if time.monotonic() - drawn > 0.1:
                bar.update(task, completed=done, total=total, refresh=True)
                drawn = time.monotonic()

        yield advance
