"""A conversation as sizes: what entered its context, and when. It holds names and paths, never text."""

from msgspec import Struct

FLOOR = "floor"
PROMPT = "typed prompts"
REPLY = "replies"
THINKING = "thinking"
CALL = "tool inputs"
RESULT = "tool results"
IMAGE = "images"
SUMMARY = "compaction summaries"
ATTACHMENT = "reminders and attachments"
UNEXPLAINED = "unexplained"

# How a history was replaced.
AUTO_COMPACTION, MANUAL_COMPACTION, DISTILLATION = "auto", "manual", "distillation"

SLASH_COMMAND = "slash command"
# Kinds of attachment: the client's own rows, such as a command's output, and nudges that mean nothing later.
NOTICES = "notices"
ROUTINE_REMINDERS = frozenset(
    ["silent_turn_reminder", "task_reminder", "todo_reminder", "token_usage", "total_tokens_reminder", "budget_usd"]
)
READ_TOOL = "Read"
EDIT_TOOLS = frozenset(["Edit", "MultiEdit", "NotebookEdit", "Write"])
FILE_TOOLS = EDIT_TOOLS | {READ_TOOL}
SHELL_TOOLS = frozenset(["Bash", "PowerShell"])
AGENT_TOOLS = frozenset(["Agent", "Task"])
SKILL_TOOL = "Skill"

TO_THE_END = -1


class Item(Struct, array_like=True, gc=False):
    """One block of a context. `subject` is a tool's file, program, skill or agent type.

    `until` is the first step that no longer carries it. The last three are measured only for a replay: the share
    that distilling frees, the share that the filter frees, and the later steps whose response needs the block.
    """

    cause: str
    tokens: int
    tool: str = ""
    subject: str = ""
    failed: bool = False
    until: int = TO_THE_END
    removable: float = 0
    filterable: float = 0
    needed_at: tuple[int, ...] = ()


class Step(Struct, array_like=True, gc=False):
    """One request: what arrived `before` it since the last, and its `reply`, which the next one carries."""

    key: str
    at_ms: int
    model: str
    before: list[Item]
    reply: list[Item]
    # The history was replaced since the last request.
    boundary: str = ""
    starts_turn: bool = False
    # The client was started again, which voids the cached messages.
    reloaded: bool = False
    context_tokens: int = 0
    read_tokens: int = 0
    output_tokens: int = 0
    # The part of the context that no earlier request held.
    new_tokens: int = 0


class Trace(Struct, array_like=True, gc=False):
    """One conversation. An `echo` is a subagent as its parent's file repeats it."""

    agent_id: str
    agent_type: str = ""
    echo: bool = False
    steps: list[Step] = []
    # The system prompt and tools: what stays cached when messages are edited.
    prefix_tokens: int = 0


class TracedFile(Struct, array_like=True, gc=False):
    """`flaw` says why the traces may not be whole."""

    traces: list[Trace]
    flaw: str = ""


class Charge(Struct, array_like=True, gc=False):
    """A request as the ledger counts it. `write` includes `write_1h`."""

    key: str
    context: int
    at_ms: int
    model: str
    fast: int
    us_only: int
    long: int
    input: int
    output: int
    write: int
    write_1h: int
    read: int
    searches: int
