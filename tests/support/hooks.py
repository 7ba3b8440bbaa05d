"""Payloads in the shapes that the client sends to the status line and to hooks."""

import itertools
import time
from unittest.mock import patch

from ctxtoll.core.units import now_ms

_calls = itertools.count(1)


def status_payload(session_id="s1", context=20_000, requests=1, five_hour=15, resets_at=1, window=1_000_000, **fields):
    """With no context, the payload of a fresh session."""
    usage = {"input_tokens": 3, "output_tokens": 40, "cache_read_input_tokens": context - 3}
    payload = {
        "session_id": session_id,
        "model": {"id": "claude-opus-5-6", "display_name": "Opus 5.6"},
        "workspace": {"current_dir": "/home/user/shop/src", "project_dir": "/home/user/shop"},
        "cost": {"total_cost_usd": 12.5 if context else 0},
        "context_window": {
            "total_input_tokens": context,
            "context_window_size": window,
            "current_usage": usage if context else None,
            "used_percentage": min(round(100 * context / window), 100) if context else None,
        },
    }
    if context:
        cache = {"warm": True, "ttl": "1h", "expires_at": time.time() + 3590, "recache_tokens_if_cold": context}
        payload["prompt_cache"] = cache | {"requests": requests}
        payload["rate_limits"] = {
            "five_hour": {"used_percentage": five_hour, "resets_at": resets_at},
            "seven_day": {"used_percentage": 3, "resets_at": resets_at},
        }
    return payload | fields


def ask_guard(payload, at_ms=None, meanwhile=lambda: None):
    """The guard's answer and the seconds that it waited, on a clock that moves only while it waits."""
    from ctxtoll.hooks import guard

    began_ms, waits = at_ms or now_ms(), []

    def sleep(seconds):
        waits.append(seconds)
        meanwhile()

    with (
        patch.object(guard, "now_ms", lambda: began_ms + round(1000 * sum(waits))),
        patch.object(guard, "sleep", sleep),
    ):
        return guard.run(payload), sum(waits)


def tool_payload(session, tool="Bash", agent=None, event="PreToolUse", **fields):
    return {
        "session_id": session.id,
        "transcript_path": str(session.path),
        "cwd": "/home/user/shop",
        "hook_event_name": event,
        "tool_name": tool,
        "tool_use_id": f"toolu_{next(_calls)}",
        **({"agent_id": agent} if agent else {}),
        **fields,
    }
