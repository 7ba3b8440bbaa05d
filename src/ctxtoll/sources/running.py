"""A running conversation, as the client shows it to a mod. Light enough for hooks to import.

It comes in two forms, and neither is enough. `rows` are what a mod may keep, drop or rebuild, but show only text.
`messages`, the API form, also show thinking, images and riders: what the client attached behind a row, such as a
message typed mid-turn, a skill's body or a nested CLAUDE.md. A row that is dropped or rebuilt loses its riders.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Json = dict[str, Any]

THINKING = ("thinking", "redacted_thinking")
MEDIA = ("image", "document")
_REMINDER = "<system-reminder>"
# Riders that mean nothing once their moment has passed.
_ROUTINE = (
    *("The TodoWrite tool hasn't been used recently", "The task tools haven't been used recently"),
    *("Token usage: ", "<total_tokens>", "USD budget: ", "[Image: ", "The user hasn't heard from you in a while"),
)
# What the client attaches afresh once the first prompt is rebuilt.
_OPENING = (
    *("# Environment", "You are powered by the model", "Today's date is", "Attribution for git commits"),
    *("The following deferred tools", "Available agent types", "The following skills are available"),
    *("Codebase and user instructions are shown below", "As you answer the user's questions"),
)


class Call:
    """A tool call with its result. A result is `plain` if it holds nothing but text and media that can be stashed."""

    def __init__(self, id: str, tool: str, input: object, content: object = None) -> None:
        self.id, self.tool, self.input = id, tool, input if isinstance(input, dict) else {}
        self.take_result(content, failed=False)

    def take_result(self, content: object, failed: bool) -> None:
        blocks = content if isinstance(content, list) else [{"type": "text", "text": str(content or "")}]
        self.result = "\n".join(block["text"] for block in blocks if block["type"] == "text")
        self.media = [block for block in blocks if is_media(block)]
        self.plain = all(block["type"] == "text" or is_media(block) for block in blocks)
        self.failed = failed


class Round:
    """A response, and the user's side that follows it. The first round has the opening prompt and no response."""

    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.unseen: list[Json] = []  # The response's blocks that a row shows as blank: thinking, mostly.
        self.loose: list[Json] = []  # The user's side, results apart.
        self.folded_riders: list[str] = []  # Riders that the API form appends to a result's text.
        self.user_rows: list[int] = []
        self.prompts: list[str] = []

    def has_riders(self) -> bool:
        own = "".join(self.prompts)
        texts = [block["text"] for block in self.loose if block["type"] == "text" and block["text"].strip() not in own]
        parts = (part.strip() for text in texts + self.folded_riders for part in text.split(_REMINDER))
        return any(part and not part.startswith(_ROUTINE) for part in parts) or any(
            block["type"] != "text" and not (self.prompts and not self.calls and is_media(block))
            for block in self.loose
        )


def is_media(block: "Json") -> bool:
    return block["type"] in MEDIA and block["source"].get("type") == "base64"


def is_opening_context(block: "Json") -> bool:
    before, _, text = block.get("text", "").partition(_REMINDER)
    return not before and text.lstrip().startswith(_OPENING)


def is_blank(row: "Json") -> bool:
    return row["role"] == "assistant" and not row["text"] and not row["toolUses"]


def read_rounds(messages: "list[Json]") -> list[Round]:
    rounds, calls = [Round()], {}
    for index, message in enumerate(messages):
        is_response = message["role"] == "assistant"
        if is_response and (not index or messages[index - 1]["role"] != "assistant"):
            rounds.append(Round())
        for block in message["content"]:
            if block["type"] == "tool_use":
                calls[block["id"]] = Call(block["id"], block["name"], block["input"])
                rounds[-1].calls.append(calls[block["id"]])
            elif block["type"] == "tool_result" and (call := calls.get(block["tool_use_id"])):
                call.take_result(block.get("content"), bool(block.get("is_error")))
            elif not is_response:
                rounds[-1].loose.append(block)
            elif block["type"] != "text":
                rounds[-1].unseen.append(block)
    return rounds


def place_rows(rounds: list[Round], rows: "list[Json]") -> None:
    """Give each round its user rows, and each call its result without riders. A row that fits nowhere is left out."""
    places = {call.id: (number, call) for number, round in enumerate(rounds) for call in round.calls}
    earliest = latest = 0
    for index, row in enumerate(rows):
        if row["role"] == "assistant":
            called = [places[use["tool_use_id"]][0] for use in row["toolUses"] if use["tool_use_id"] in places]
            earliest = called[0] if called else max(earliest, latest + 1)
        elif results := row.get("toolResults"):
            if not row["text"] and all(result["tool_use_id"] in places for result in results):
                for result in results:
                    latest, call = places[result["tool_use_id"]]
                    _separate_riders(rounds[latest], call, result["text"])
                earliest = latest
                rounds[latest].user_rows.append(index)
        else:
            for number in range(earliest, len(rounds)):
                if number > earliest and rounds[number].calls:
                    break
                if _opens(rounds[number], row["text"]):
                    earliest = latest = number
                    rounds[number].user_rows.append(index)
                    rounds[number].prompts.append(row["text"])
                    break


def _opens(round: Round, text: str) -> bool:
    """Whether one of the round's blocks is the first of a prompt's, which a row shows joined."""
    if not (text := text.strip()):
        return any(map(is_media, round.loose))
    return any((start := block.get("text", "").strip()) and text.startswith(start) for block in round.loose)


def _separate_riders(round: Round, call: Call, own_text: str) -> None:
    shown, own = call.result.strip(), own_text.strip()
    if shown.startswith(own):
        round.folded_riders.append(shown[len(own) :].strip())
    elif "".join(shown.split()) != "".join(own.split()):
        call.plain = False
        round.folded_riders.append(shown)  # The forms disagree, so there is no telling what is a rider.
    call.result = own_text


def text_row(text: str) -> "Json":
    return {"role": "user", "text": text, "toolUses": []}


def result_row(results: "list[tuple[Call, str]]") -> "Json":
    blocks = [{"tool_use_id": call.id, "text": text, "isError": call.failed} for call, text in results]
    return text_row("") | {"toolResults": blocks}
