"""The client's sources of hidden requests, by `query_source`, and its official switches. The set is open."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from ctxtoll.core.events import UNATTRIBUTED

Setting = tuple[tuple[str, ...], str | bool]

_WORDS = {"1": ("1", "true", "yes", "on"), "0": ("0", "false", "no", "off")}


class Source(Struct, frozen=True):
    name: str
    # The first setting is the switch. Any other keeps a variable in the user's shell from overriding it.
    settings: tuple[Setting, ...] = ()
    lost: str = ""
    from_version: tuple[int, ...] = ()
    instead: str = ""  # Where there is no switch.

    def is_off(self, values: Mapping[str, Any]) -> bool:
        """Whether these settings switch it off. A variable beats a plain setting."""
        env = values.get("env")
        for path, value in reversed(self.settings):
            found = env.get(path[1]) if path[0] == "env" and isinstance(env, dict) else values.get(path[-1])
            if found not in (None, ""):
                return str(found).lower() in _WORDS[value] if isinstance(value, str) else found is value
        return False


SOURCES = {
    "agent_summary": Source(
        "Agent progress summaries",
        ((("env", "CLAUDE_CODE_DISABLE_AGENT_PROGRESS_SUMMARIES"), "1"),),
        "the few words that say what a background agent is doing. Agents work as before",
        from_version=(2, 1, 318),
    ),
    "prompt_suggestion": Source(
        "Prompt suggestions",
        ((("promptSuggestionEnabled",), False), (("env", "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION"), "0")),
        "the next prompt that the client proposes after a turn",
    ),
    "away_summary": Source(
        "Away summaries",
        ((("awaySummaryEnabled",), False), (("env", "CLAUDE_CODE_ENABLE_AWAY_SUMMARY"), "0")),
        "the recap that waits when you come back to the terminal",
    ),
    "generate_session_title": Source(
        "Session titles",
        ((("env", "CLAUDE_CODE_DISABLE_TERMINAL_TITLE"), "1"),),
        "generated titles for sessions and terminal tabs. /rename still names a session",
    ),
    "auto_mode": Source(
        "Permission checks", instead="They decide what runs unasked. Only another permission mode stops them."
    ),
    "compact": Source(
        "Compaction", instead="A full session needs it to go on. `ctxtoll replay` compares other ways to make room."
    ),
    "side_question": Source("Side questions (/btw)", instead="They are sent only when you type /btw."),
    UNATTRIBUTED: Source("Source not known", instead="`ctxtoll enable telemetry` names the sources from now on."),
}


def is_conversation(source: str) -> bool:
    return source.startswith(("repl_main_thread", "agent:")) or source == "sdk"


def name_of_source(source: str) -> str:
    if source in SOURCES:
        return SOURCES[source].name
    return f"No transcript here ({source})" if is_conversation(source) else source


def version_of(text: str) -> tuple[int, ...]:
    """For ordering: 2.1.99 comes before 2.1.100."""
    return tuple(int(part) for part in text.partition("-")[0].split(".") if part.isdecimal() and len(part) < 20)


def client_of(entrypoint: str) -> str:
    """The kind of client behind a transcript's `entrypoint`."""
    if entrypoint.startswith("sdk"):
        return "headless"
    if any(word in entrypoint for word in ("vscode", "jetbrains")):
        return "editor"
    return "desktop" if "desktop" in entrypoint else {"cli": "terminal", "": "unknown"}.get(entrypoint, entrypoint)
