"""Runs in the background, when a session meets a client version that has not been checked."""

from typing import Any

from ctxtoll.distill.autopilot.selfcheck import find_fault
from ctxtoll.install.autopilot_health import FAILED, PASSED, RUNNING, Health


def run(_: dict[str, Any]) -> None:
    for version, entry in Health().versions.items():
        if entry["verdict"] == RUNNING:
            fault = find_fault(entry["executable"], version)
            Health().set_verdict(version, FAILED if fault else PASSED, reason=fault)
