"""Units of time, and numbers and names as short text. Light enough for hooks to import."""

import time

MINUTE_MS = 60_000
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def tokens(count: float) -> str:
    """Three digits at most: 950, 4.2k, 486k, 1.5B."""
    for suffix, size in ("B", 1e9), ("M", 1e6), ("k", 1e3):
        scaled = count / size
        if abs(scaled) >= 0.9995:
            return f"{scaled:.1f}{suffix}" if abs(scaled) < 9.95 else f"{scaled:.0f}{suffix}"
    return f"{count:.0f}"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "?"
    if 0 < amount < 0.005:
        return "<$0.01"
    return f"-${-amount:,.2f}" if amount <= -0.005 else f"${abs(amount):,.2f}"


def duration(ms: float) -> str:
    minutes = int(max(ms, 0) // MINUTE_MS)
    if minutes < 60:
        return f"{minutes}m"
    if minutes < 48 * 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes // (24 * 60)}d"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    """The text with a space for anything that could steer a terminal, so that a name stays a name."""
    return text if text.isprintable() else "".join(char if char.isprintable() else " " for char in text)


def folder_name(path: str) -> str:
    """The last part of a path from any platform."""
    return path.replace("\\", "/").rstrip("/").rpartition("/")[2] or path


def project_names(paths: list[str]) -> dict[str, str]:
    """Each project by its folder's name. Namesakes get their path after it, where a cut does least harm."""
    namesakes: dict[str, list[str]] = {}
    for path in paths:
        namesakes.setdefault(folder_name(path), []).append(path)
    return {
        path: name if len(group) == 1 else f"{name} ({path})" for name, group in namesakes.items() for path in group
    }
