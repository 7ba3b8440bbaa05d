from collections.abc import Iterator

from ctxtoll.core.units import duration, now_ms
from ctxtoll.files.state import read_state
from ctxtoll.install.feature import Check, Feature, Hook, Setup, Wiring


def _checks(_: Setup) -> Iterator[Check]:
    if (left_ms := read_state("guard").get("paused_until_ms", 0) - now_ms()) > 0:
        yield Check("note", f"The guard is paused for another {duration(left_ms)}.", "ctxtoll guard resume")


feature = Feature(
    summary="Stops a runaway fan-out of subagents.",
    wiring=lambda _: Wiring(
        hooks=[
            Hook("PreToolUse", "guard", timeout_seconds=20),  # It may wait for a burst's first replies.
            Hook("PostToolUse", "guard", "Agent|Task|Workflow"),
            Hook("Stop", "guard"),
        ],
        mod="guard.js",
    ),
    on_by_default=True,
    checks=_checks,
    without_mod="A workflow's agents are held only by the second limit.",
)
