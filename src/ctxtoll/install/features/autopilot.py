"""Autopilot's shim, and what `doctor` says about it."""

import os
from collections.abc import Iterator

from ctxtoll.core.units import count, duration, now_ms
from ctxtoll.core.window import LARGE_WINDOW, compaction_tokens
from ctxtoll.install.autopilot_health import FAILED, RUNNING, Health
from ctxtoll.install.feature import Check, Feature, Option, Setup, Wiring
from ctxtoll.store.stash import RECALL

_RETRY = "ctxtoll autopilot retry"


def _checks(setup: Setup) -> Iterator[Check]:
    variables = {**os.environ, **setup.settings.get("env", {})}
    if compaction_tokens(LARGE_WINDOW, "", setup.settings, variables) == LARGE_WINDOW:
        fix = "Remove autoCompactEnabled: false, DISABLE_AUTO_COMPACT and DISABLE_COMPACT, or use /distill by hand."
        yield Check("problem", "Autopilot cannot act while the client's auto-compaction is off.", fix)
    health = Health()
    if health.faults:
        latest = health.faults[-1]
        faults = f"{count(len(health.faults), 'fault')} in a day; {duration(now_ms() - latest['at_ms'])} ago"
        if health.stood_down():
            fix = f"Remove the cause, run `{_RETRY}`, and restart the client."
            yield Check("problem", f"Autopilot has stood down after {faults}: {latest['reason']}", fix)
        else:
            yield Check("note", f"Autopilot met {faults}: {latest['reason']}")
    if health.versions:
        version, entry = max(health.versions.items(), key=lambda item: item[1]["at_ms"])
        if entry["verdict"] == FAILED:
            text = f"Autopilot is off on Claude Code {version}, where its self-check failed: {entry['reason']}"
            yield Check("problem", text, f"Upgrade ctxtoll, then run `{_RETRY}`.")
        elif entry["verdict"] == RUNNING:
            yield Check("note", f"Autopilot waits for its self-check on Claude Code {version}.")
        else:
            yield Check("ok", f"Autopilot's self-check passed on Claude Code {version}.")


feature = Feature(
    "Distils a running session at the moment it pays.",
    lambda _: Wiring(mod="rewrite.js autopilot.js", allow=[f"Bash({RECALL}*)"]),
    options=[Option("cold_only", False, "Distil only when the cache is cold anyway: the cautious mode.")],
    checks=_checks,
    without_mod="Autopilot does nothing.",
    after_enable=(
        "It acts in sessions that start from now on, or after /reload-plugins. Its effect on answers is unmeasured: "
        "set holdout under [autopilot] in config.toml, and `ctxtoll autopilot` compares sessions with and without it."
    ),
)
