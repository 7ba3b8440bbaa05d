"""A mod reports a fault in editing a running session. It has its own hook, as the one at fault may not even load."""

from typing import Any

from ctxtoll.install.autopilot_health import Health
from ctxtoll.install.faults import read_faults


def run(payload: dict[str, Any]) -> None:
    """Without a `reason` the hook crashed, and has logged why."""
    Health().add_fault(payload.get("reason") or read_faults().get(payload["hook"], {}).get("error", "no answer"))
