"""Slash commands that ctxtoll answers itself, with no model request and nothing left in the context.

Each module here is one command. Its docstring describes it, and `answer(session_id, arguments)` gives the text.
"""

from importlib import import_module
from typing import Any

from ctxtoll.core.errors import CtxtollError
from ctxtoll.install.faults import record_fault
from ctxtoll.install.features.commands import slash_commands
from ctxtoll.install.placed import is_users_command


def run(payload: dict[str, Any]) -> dict[str, Any] | None:
    name = payload.get("command_name", "")
    if payload.get("command_source", "userSettings") != "userSettings":
        return None  # A project's or a plugin's command of the same name.
    if name not in slash_commands() or is_users_command(name):
        return None
    try:
        module = import_module(f"{__name__}.{name.replace('-', '_')}")
        text = module.answer(payload.get("session_id", ""), (payload.get("command_args") or "").strip())
    except CtxtollError as error:
        text = f"{error}\n{error.hint}".strip()
    except Exception as error:  # Unanswered, the command would go on to the model.
        record_fault("slash", error)
        text = f"/{name} failed. Run `ctxtoll doctor` to see why."
    quiet = {"hookEventName": "UserPromptExpansion", "suppressOriginalPrompt": True}
    return {"decision": "block", "reason": text, "hookSpecificOutput": quiet}
