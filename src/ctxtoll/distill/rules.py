"""The one set of shrinking rules, for a file, a running session and a replay. Light enough for hooks to import.

They know tools and text, and nothing of how a conversation is stored. Each takes `keep`, which stores what is
removed and returns its id. What they return is a fixed point: shrinking it again changes nothing.
"""

import json

from ctxtoll.core.units import count
from ctxtoll.filter.excerpt import clip, excerpt
from ctxtoll.store.stash import ID_CHARS, RECALL, hint, is_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    Keep = Callable[[str], str]
    Input = dict[str, Any]

WHOLE_TURNS = 2
# A running session writes the whole part to the cache again at every edit, and a copy only once.
WHOLE_TOKENS, COPY_WHOLE_TOKENS = 6_000, 16_000
SHORT_CHARS = 300  # Below this, an attached file is no longer than the note that would replace it.
NOTE_HEADING = "[ctxtoll: a log of earlier tool calls, shortened. Not a message from the user.]"

_STEERING_TOOLS = frozenset(
    [
        *("TodoWrite", "TodoRead", "TaskCreate", "TaskUpdate", "TaskList", "TaskGet"),
        *("EnterPlanMode", "ExitPlanMode", "EnterWorktree", "ExitWorktree", "CronCreate", "ScheduleWakeup"),
        *("AskUserQuestion", "SendUserMessage", "Brief", "StructuredOutput", "Skill", "SlashCommand", "ToolSearch"),
    ]
)
_SHELL_TOOLS = frozenset(["Bash", "PowerShell", "BashOutput"])
_EDIT_TOOLS = frozenset(["Edit", "MultiEdit", "Write", "NotebookEdit"])
_AGENT_TOOLS = frozenset(["Agent", "Task", "TaskOutput", "AgentOutputTool", "SendMessage", "Workflow"])
_SEARCH_TOOLS = frozenset(["Grep", "Glob", "LS"])
_EDIT_CHARS, _INPUT_CHARS, _SEARCH_CHARS, _REPORT_CHARS = 200, 500, 1000, 2000
_LINE_CHARS, _OUTCOME_CHARS = 120, 60
_SUBJECT_FIELDS = ("command", "file_path", "notebook_path", "pattern", "url", "query")
# A refusal quotes what the user typed, and some clients append a message sent mid-turn to a result.
_REFUSALS = ("The user doesn't want to", "Permission for this tool use was denied", "[Request interrupted")
_MID_TURN_MESSAGE = "<system-reminder>\nThe user sent"


def unstored(content: str, media_type: str = "") -> str:
    """A `keep` for when only sizes matter."""
    return "0" * ID_CHARS


def first_whole_round(rounds: "Sequence[tuple[bool, float]]", most_tokens: int = WHOLE_TOKENS) -> int:
    """Where the part begins that the deep rules leave alone.

    A round is one response with its results: whether a prompt of the user's led to it, and the tokens of its calls
    and results. One turn can hold hundreds, so the latest turns stay only up to a size. The last round always does.
    """
    first, turns, size = len(rounds), 0, 0.0
    while first and turns < WHOLE_TURNS:
        begins_turn, tokens = rounds[first - 1]
        size += tokens
        if size > most_tokens and first < len(rounds):
            break
        first, turns = first - 1, turns + begins_turn
    return first


def steers(tool: str, input: "Input", result: str = "") -> bool:
    """Whether a call and its result stay whole: plans, to-do lists, the user's words, loaded skills and tools."""
    return (
        tool in _STEERING_TOOLS
        or (tool in _EDIT_TOOLS and "/.claude/plans/" in str(input.get("file_path")).replace("\\", "/"))
        or result.removeprefix("<tool_use_error>").startswith(_REFUSALS)
        or _MID_TURN_MESSAGE in result
    )


def folds(tool: str, input: "Input", result: str = "") -> bool:
    """Whether the deep rules turn an old call into a line. An agent's report cost too much to leave so little of."""
    return tool not in _AGENT_TOOLS and not steers(tool, input, result)


def shrink_result(tool: str, input: "Input", result: str, keep: "Keep", failed: bool = False) -> str:
    """The result under the basic rules: the same object if it stays."""
    if entry_of(result) or steers(tool, input, result):
        return result
    if tool in _SHELL_TOOLS:
        kept = excerpt(result)
    elif tool == "Read" and not failed:
        kept = ""
    elif tool in _AGENT_TOOLS:
        # The id by which the agent can be reached again follows its report.
        at = result.rfind("agentId: ", _REPORT_CHARS - _LINE_CHARS)
        kept = result[:_REPORT_CHARS] + (f"\n{result[at : at + _LINE_CHARS].splitlines()[0]}" if at >= 0 else "")
    else:
        is_edit = tool in _EDIT_TOOLS and not failed
        kept = result[: _EDIT_CHARS if is_edit else _SEARCH_CHARS if tool in _SEARCH_TOOLS else _REPORT_CHARS]
    return _stub(result, kept, keep)


def shrink_input(tool: str, input: "Input", keep: "Keep", deep: bool = False) -> "Input":
    """The input with its long texts cut, in the shape that the tool takes: the same object if it stays."""
    if not (deep or tool in _EDIT_TOOLS) or steers(tool, input):
        return input
    limit = _EDIT_CHARS if tool in _EDIT_TOOLS else _INPUT_CHARS

    def cut(value: "Any") -> "Any":
        if isinstance(value, dict):
            return {name: item if name.endswith("path") else cut(item) for name, item in value.items()}
        if isinstance(value, list):
            return [cut(item) for item in value]
        return _stub(value, value[:limit], keep) if isinstance(value, str) and not entry_of(value) else value

    shrunk: Input = cut(input)
    return input if shrunk == input else shrunk


def media_stub(kind: str, entry_id: str) -> str:
    """What stands for an `image` or a `document`."""
    return f"[{kind} redacted] ({hint(entry_id)})"


def is_media_stub(text: str) -> bool:
    return text.startswith(("[image redacted] (", "[document redacted] (")) and len(text) < _LINE_CHARS


def kind_of(tool: str) -> str:
    """The name under which a tool's calls and results are reported."""
    if tool in _SHELL_TOOLS:
        return "commands"
    if tool in _EDIT_TOOLS:
        return "edits"
    return "file reads" if tool == "Read" else "agents" if tool in _AGENT_TOOLS else "other tools"


def subject_of(input: "Input") -> str:
    """A call's command, file or query, on one line."""
    return _one_line(str(input.get(_subject_field(input), "")), _LINE_CHARS)


def fold_line(tool: str, input: "Input", result: str, keep: "Keep", failed: bool = False) -> str:
    """One call and its result, as a line of a note."""
    main = _subject_field(input)
    subject, unshown = str(input.get(main, "")), (main, "description" if tool in _SHELL_TOOLS else "")
    shown = " ".join([subject, *[f"{name}={value}" for name, value in input.items() if name not in unshown]]).strip()
    outcome = result.strip()
    if len(shown) > _LINE_CHARS or "\n" in shown:
        # A short result shares the input's entry, which saves the line a second id.
        shares = len(result) <= _INPUT_CHARS and not failed and not entry_of(result)
        entry = "\n".join(f"{name}: {_as_text(value)}" for name, value in input.items())
        entry_id = keep(f"{entry}\n\nresult: {result}" if shares else entry)
        shown = f"{_one_line(subject or shown, _LINE_CHARS)} (call: {hint(entry_id)})"
        outcome = "" if shares else outcome
    if len(outcome) > _OUTCOME_CHARS or "\n" in outcome:
        entry_id = entry_of(result)
        size = "" if entry_id else f"{_size(result)} "
        cause = f"{_one_line(outcome, _LINE_CHARS)} " if failed else ""
        outcome = f"{cause}{size}({hint(entry_id or keep(result))})"
    return f"- {tool} {shown}{' → failed:' if failed else ' →' if outcome else ''} {outcome}".rstrip()


def note(lines: "Sequence[str]") -> str:
    """A run of folded calls. It must go in a user message: in its own voice, the model would learn to write them."""
    return "\n".join([NOTE_HEADING, *lines])


def deep_chars(tool: str, input: "Input", result: str, failed: bool = False) -> int:
    """What the deep rules leave of an old call and its result together, a note's heading apart."""
    if folds(tool, input, result):
        return len(fold_line(tool, input, result, unstored, failed)) + 1
    kept_input = json.dumps(shrink_input(tool, input, unstored, deep=True), ensure_ascii=False)
    return len(kept_input) + len(shrink_result(tool, input, result, unstored, failed))


def entry_of(text: str) -> str:
    """The id in the stub that ends this text, or an empty string."""
    entry_id = text[-ID_CHARS - 1 : -1]
    return entry_id if text.endswith(f" removed. All of it: {RECALL}{entry_id}]") and is_id(entry_id) else ""


def _stub(text: str, kept: str, keep: "Keep") -> str:
    if len(kept) >= len(text):
        return text
    opening = f"{kept}\n[Part of {_size(text)}" if kept else f"[{_size(text)}"
    opening += " removed. All of it: "
    return f"{opening}{hint(keep(text))}]" if len(opening) + len(RECALL) + ID_CHARS + 1 < len(text) else text


def _subject_field(input: "Input") -> str:
    for name in _SUBJECT_FIELDS:
        if name in input:
            return name
    return ""


def _size(text: str) -> str:
    return count(text.count("\n") + (not text.endswith("\n")), "line")


def _one_line(text: str, chars: int) -> str:
    return " ".join(clip(text, chars).split())


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
