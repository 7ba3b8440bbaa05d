"""Whether ctxtoll may edit running sessions: its recent faults, and the self-check's verdict on each client version.

Light enough for hooks to import.
"""

from ctxtoll.core.units import DAY_MS, HOUR_MS, now_ms
from ctxtoll.files.state import read_state, write_state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FAULT_LIMIT = 3
PROVEN_VERSION = "2.1.358"  # The tests run against it, so it needs no self-check.
PASSED, FAILED, RUNNING = "passed", "failed", "running"
_STATE = "autopilot-health"


class Health:
    def __init__(self) -> None:
        saved = read_state(_STATE)
        self.faults = [fault for fault in saved.get("faults", []) if abs(now_ms() - fault["at_ms"]) < DAY_MS]
        self.versions: dict[str, dict[str, Any]] = saved.get("versions", {})

    def stood_down(self) -> bool:
        return len(self.faults) >= FAULT_LIMIT

    def verdict(self, version: str) -> str | None:
        """None if the version is yet to be checked. A check that never ended is made again after an hour."""
        entry = self.versions.get(version)
        if not entry or (entry["verdict"] == RUNNING and abs(now_ms() - entry["at_ms"]) > HOUR_MS):
            return PASSED if version == PROVEN_VERSION else None
        return str(entry["verdict"])

    def add_fault(self, reason: str) -> None:
        self.faults.append({"at_ms": now_ms(), "reason": reason[:300]})
        self._save()

    def set_verdict(self, version: str, verdict: str, **details: str) -> None:
        self.versions[version] = {"verdict": verdict, "at_ms": now_ms(), **details}
        self._save()

    def forgive(self) -> None:
        self.faults = []
        self.versions = {version: entry for version, entry in self.versions.items() if entry["verdict"] == PASSED}
        self._save()

    def _save(self) -> None:
        write_state(_STATE, {"faults": self.faults, "versions": self.versions})
