"""The mod asks this whether `/distill` or `/trim-images` may act on the running session."""

from typing import Any

from ctxtoll.distill.autopilot.permit import may_edit
from ctxtoll.install.features.commands import slash_commands


def run(payload: dict[str, Any]) -> dict[str, bool]:
    # The user or their project may have a command of the same name, and only its description shows that.
    source = slash_commands()[payload["command"]].read_text(encoding="utf-8")
    is_ours = payload.get("description", "").startswith(source.partition("\n")[0].strip('"'))
    return {"may_edit": is_ours and may_edit(payload["version"])}
