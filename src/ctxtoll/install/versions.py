"""What each version of the client can do for ctxtoll. Each was found by running it, and the one before it."""

from ctxtoll.install.autopilot_health import PROVEN_VERSION
from ctxtoll.install.client import UPGRADE, Version, dotted
from ctxtoll.install.feature import Check, Feature, Wiring

TESTED = tuple(map(int, PROVEN_VERSION.split(".")))
# Before this the client ignores a hook's `args`, and would hand its command to a shell without them.
HOOKS = (2, 1, 139)
MODS = (2, 1, 286)
LATER_MODS = {"autopilot": (2, 1, 326), "inplace": (2, 1, 333)}
ENDS_AGENTS = (2, 1, 210)


def can_wire(wiring: Wiring, version: Version | None) -> bool:
    """A client that is not found is taken to be new enough. One too old for a mod ignores it."""
    return not (wiring.hooks and version and version < HOOKS)


def shortfall(name: str, feature: Feature, wiring: Wiring, version: Version | None) -> Check | None:
    """What a feature lacks on this client."""
    if not version:
        return None
    if not can_wire(wiring, version):
        needed, loss, is_essential = HOOKS, "It was left out.", True
    elif name == "guard" and version < ENDS_AGENTS:
        needed, loss, is_essential = ENDS_AGENTS, "An agent that goes on when told to stop cannot be ended.", True
    elif wiring.mod and version < (needed := LATER_MODS.get(name, MODS)):
        loss = feature.without_mod if version >= HOOKS else "It does nothing."
        is_essential = needs_its_mod(feature, wiring)
    else:
        return None
    text = f"Claude Code {dotted(version)} is too old for {name}, which needs {dotted(needed)}. {loss}"
    return Check("problem" if is_essential else "note", text, f"{UPGRADE} Then run `ctxtoll install`.")


def needs_its_mod(feature: Feature, wiring: Wiring) -> bool:
    """Whether the user asked for something that does nothing without its mod."""
    return not wiring.hooks and not feature.on_by_default
