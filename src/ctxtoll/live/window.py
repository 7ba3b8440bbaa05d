"""The size of a session's window and where the client will compact it. A size that is not known is not guessed."""

import os
from functools import lru_cache
from typing import Any

from ctxtoll.core.errors import CtxtollError
from ctxtoll.core.prices import PriceTable, plain_model
from ctxtoll.core.window import LARGE_WINDOW, STANDARD_WINDOW, compaction_tokens
from ctxtoll.files.paths import client_folders
from ctxtoll.files.state import read_object, read_state


def _forced_window() -> int | None:
    if not (text := os.environ.get("CLAUDE_CTX_WINDOW", "").strip().lower()):
        return None
    digits = text.replace(",", "").replace("_", "").replace("k", "000").replace("m", "000000")
    if not digits.isdecimal() or not 0 < int(digits[:13]) < 10**12:
        raise CtxtollError(f"CLAUDE_CTX_WINDOW is {text!r}.", "Give a number of tokens, such as 200000 or 1m.")
    return int(digits)


@lru_cache(maxsize=64)
def _settings(project: str | None, _minute: int) -> tuple[dict[str, Any], dict[str, object]]:
    """The client's settings and variables in a project, read again each minute."""
    paths = [os.path.join(client_folders()[0], "settings.json")]
    if project:
        paths += [os.path.join(project, ".claude", name) for name in ("settings.json", "settings.local.json")]
    settings: dict[str, Any] = {}
    variables: dict[str, object] = dict(os.environ)
    for layer in map(read_object, paths):
        settings |= layer
        variables |= layer["env"] if isinstance(layer.get("env"), dict) else {}
    return settings, variables


def window_of(
    prices: PriceTable, session_id: str, project: str | None, model: str, context_tokens: int, now_ms: int
) -> tuple[int, bool, int]:
    """The window, whether that is known, and the context at which the client compacts."""
    settings, variables = _settings(project, now_ms // 60_000)
    told, price = read_state(f"window-{session_id}"), prices.find(model)
    same_model = not model or not told.get("model") or plain_model(str(told["model"])) == plain_model(model)
    candidates = [
        told.get("window_tokens") if same_model else None,
        STANDARD_WINDOW if price and str(variables.get("CLAUDE_CODE_DISABLE_1M_CONTEXT")) in ("1", "true") else None,
        LARGE_WINDOW if "[1m]" in model.lower() else None,
        price.window_tokens if price else None,
        # A model that comes in two sizes has shown which one this is.
        LARGE_WINDOW if price and context_tokens > STANDARD_WINDOW else None,
    ]
    known = _forced_window() or next((size for size in candidates if type(size) is int and size >= context_tokens), 0)
    window_tokens = known or STANDARD_WINDOW
    limit = compaction_tokens(window_tokens, plain_model(model), settings, variables)
    if context_tokens > limit * 1.1:  # It has not compacted there, so some flag or older client lets it run on.
        limit = compaction_tokens(window_tokens, settings={"autoCompactWindow": window_tokens})
    return window_tokens, bool(known), limit
