"""How large a context may grow before the client compacts it. Light enough for hooks to import."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

STANDARD_WINDOW = 200_000
LARGE_WINDOW = 1_000_000
# Unless told otherwise, the client treats a larger window as one of this size.
DEFAULT_COMPACT_WINDOW = 400_000
# Room for the reply, and for the summary.
_RESERVED_TOKENS = 33_000
_SMALLEST_COMPACT_WINDOW = 100_000


def _number(value: object) -> float:
    try:
        number = float(str(value))
    except ValueError:
        return 0
    return number if 0 < number < 1e12 else 0


def compaction_tokens(
    window_tokens: int,
    model: str = "",
    settings: "Mapping[str, Any] | None" = None,
    variables: "Mapping[str, object] | None" = None,
) -> int:
    """The context at which the client compacts, given its settings and environment; the window if it never does."""
    settings, variables = settings or {}, variables or {}
    switches = variables.get("DISABLE_AUTO_COMPACT"), variables.get("DISABLE_COMPACT")
    if settings.get("autoCompactEnabled") is False or any(str(on).lower() in ("1", "true") for on in switches):
        return window_tokens
    size: float = DEFAULT_COMPACT_WINDOW
    by_model = settings.get("modelSettings")
    for section in settings, by_model.get(model) if isinstance(by_model, dict) else None:
        if (
            section
            and hasattr(section, "get")
            and _number(section.get("autoCompactWindow")) >= _SMALLEST_COMPACT_WINDOW
        ):
            size = _number(section["autoCompactWindow"])
    if forced := _number(variables.get("CLAUDE_CODE_AUTO_COMPACT_WINDOW")):
        size = max(forced, _SMALLEST_COMPACT_WINDOW)
    size = min(size, window_tokens)
    percent = _number(variables.get("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE")) or 100
    return max(1, int(min(size - _RESERVED_TOKENS if size > 2 * _RESERVED_TOKENS else size, size * percent / 100)))
