"""Output as a terminal would leave it, without colours or redrawn progress. Light enough for hooks to import."""

import re

from ctxtoll.filter.alarms import ERROR_WORDS, WARNING_WORDS, alarm_lines

_TO_LINE_START = r"\x1b\[[01]?G"
_ESCAPE = r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[()][0-9A-Z]|[78=>M])"


def clean(text: str) -> str:
    if "\x1b" in text:
        text = re.sub(_ESCAPE, "", re.sub(_TO_LINE_START, "\r", text))
    if "\b" in text:
        text = re.sub("\b+", "\r", text)
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    if "\r" in text:
        text = "\n".join([_last_drawn(line) if "\r" in line else line for line in text.split("\n")])
    return text


def _last_drawn(line: str) -> str:
    """The line's last state, after any trouble that was drawn over."""
    earlier, _, last = line.rstrip("\r ").rpartition("\r")
    earlier = earlier.replace("\r", "\n")
    trouble = [earlier[start:end] for start, end in alarm_lines(earlier, ERROR_WORDS + WARNING_WORDS)]
    return "\n".join([*trouble, last])
