"""Output as a terminal would leave it, without colours or redrawn progress. Light enough for hooks to import."""

import re

from ctxtoll.filter.alarms import ERROR_WORDS, WARNING_WORDS, alarm_lines

_TO_LINE_START = r"\x1b\[[01]?G"
_ESCAPE = r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[()][0-9A-Z]|[78=>M])"
_DRAWN_OVER = r"(?<![^\r\n])([^\r\n]*+)\r++"


def clean(text: str) -> str:
    if "\x1b" in text:
        text = re.sub(_ESCAPE, "", re.sub(_TO_LINE_START, "\r", text))
    if "\b" in text:
        text = re.sub("(?m)^[^\n\b]*+\b.*", _rubbed_out, text)
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    return _last_drawn(text) if "\r" in text else text


def _rubbed_out(line: re.Match[str]) -> str:
    left: list[str] = []
    for typed, backspaces in re.findall("([^\b]*)(\b*)", line[0]):
        left += typed
        del left[max(0, len(left) - len(backspaces)) :]
    return "".join(left)


def _last_drawn(text: str) -> str:
    """Each line's last state, after any trouble that was drawn over."""
    text = "\n".join([line.rstrip("\r ") if "\r" in line else line for line in text.split("\n")])
    trouble = dict(alarm_lines(text.replace("\r", "\n"), ERROR_WORDS + WARNING_WORDS))
    return re.sub(_DRAWN_OVER, lambda state: f"{state[1]}\n" if state.start() in trouble else "", text)
