"""The guard at each tool call. It meters the session, and speaks only to launches and to subagents."""

import os
from time import sleep

from ctxtoll.core.units import folder_name, now_ms
from ctxtoll.files.settings import load_settings
from ctxtoll.files.state import read_object
from ctxtoll.live.burn import Burn, session_lock
from ctxtoll.live.guard import Guard
from ctxtoll.sources.tail import agent_meta_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Object = dict[str, Any]

# How many agents a call starts. A workflow's are counted one by one as they come.
_LAUNCHERS = {"Agent": 1, "Task": 1, "Workflow": 0}
# With these an agent hands in its work.
_REPORTERS = ("StructuredOutput", "SubagentHandback")
_POLL_SECONDS = 0.1


def run(payload: "Object") -> "Object | None":
    if not (session_id := payload.get("session_id")):
        return None
    settings = load_settings()
    transcript, project = payload.get("transcript_path") or "", folder_name(payload.get("cwd") or "")
    while True:
        with session_lock(session_id):
            burn = Burn(session_id, now_ms())
            burn.catch_up(transcript, project, settings["prices"])
            guard = Guard(burn, settings["guard"])
            if not (_may_be_held(payload) and guard.awaits_sizes()):
                answer = _answer(guard, payload)
                # News waits for a hook of the main conversation, which is the one that the user has on screen.
                if "notice" in guard.state and not payload.get("agent_id") and "hook_event_name" in payload:
                    answer["systemMessage"] = guard.state.pop("notice")
                guard.save()
                return answer or None
        sleep(_POLL_SECONDS)


def _may_be_held(payload: "Object") -> bool:
    """Only launches and subagents' calls are."""
    if payload.get("hook_event_name") == "PreToolUse":
        return bool(payload.get("agent_id")) or payload.get("tool_name") in _LAUNCHERS
    return "workflow_agent" in payload


def _answer(guard: Guard, payload: "Object") -> "Object":
    event, tool, agent_id = payload.get("hook_event_name"), payload.get("tool_name"), payload.get("agent_id")
    if payload.get("consent") or _shows_consent(guard, payload):
        guard.lift(guard.limits["consent_minutes"])
        _log(guard, "consent")
    if "workflow_agent" in payload:
        return _workflow_agent(guard, payload["workflow_agent"] == "may ask")
    if event != "PreToolUse":
        return {}
    if agent_id and tool not in _REPORTERS and (trip := guard.stop()):
        return _wind_down(guard, trip, agent_id)
    if tool in _LAUNCHERS and (trip := guard.launch(_LAUNCHERS[tool])):
        if os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") == "0" or payload.get("permission_mode") == "dontAsk":
            return _decision("deny", _refuse(guard, trip))
        guard.ask(payload.get("tool_use_id", ""))
        _log(guard, "asked", trip)
        return _decision("ask", _question(guard, trip))
    return {}


def _shows_consent(guard: Guard, payload: "Object") -> bool:
    """The client does not say how a question was answered, but a launch that was asked about and ran was allowed."""
    if not (asked := guard.state.get("asked")):
        return False
    if payload.get("hook_event_name") == "PostToolUse":
        return payload.get("tool_use_id") in asked
    agent_id = payload.get("agent_id")  # A foreground agent is at work long before its launch call ends.
    return (
        bool(agent_id) and read_object(agent_meta_path(guard.burn.transcript, str(agent_id))).get("toolUseId") in asked
    )


def _workflow_agent(guard: Guard, may_ask: bool) -> "Object":
    """For the mod, which alone sees a workflow's agents before they start."""
    if not (trip := guard.launch(1)):
        return {}
    return {"question": _question(guard, trip)} if may_ask else {"deny": _refuse(guard, trip)}


def _question(guard: Guard, trip: "Object") -> str:
    from ctxtoll.live.guard_words import question

    return question(trip, guard.limits["consent_minutes"])


def _refuse(guard: Guard, trip: "Object") -> str:
    from ctxtoll.live.guard_words import refusal, refused_notice

    _log(guard, "refused", trip)
    guard.state.setdefault("notice", refused_notice(trip))
    return refusal(trip)


def _wind_down(guard: Guard, trip: "Object", agent_id: str) -> "Object":
    from ctxtoll.live.guard_words import stopped_notice, wind_down

    if not guard.state["told"]:
        guard.state["notice"] = stopped_notice(trip)
    if (step := guard.refuse(agent_id)) != "again":
        _log(guard, step, trip, agent_id)
    answer = _decision("deny", wind_down(trip))
    return answer | {"continue": False, "stopReason": stopped_notice(trip)} if step == "ended" else answer


def _decision(decision: str, reason: str) -> "Object":
    output = {"hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason}
    return {"hookSpecificOutput": output}


def _log(guard: Guard, action: str, trip: "Object | None" = None, agent_id: str = "") -> None:
    from ctxtoll.files.journal import record

    limit = {"name": trip["measure"], "value": trip["value"], "limit": trip["limit"]} if trip else {}
    record("guard", guard.burn.session_id, agent_id, action=action, **limit)
