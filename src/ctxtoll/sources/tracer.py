"""Reading a transcript message by message, into traces whose sizes are still estimates."""

import os
import re
from collections.abc import Callable

from ctxtoll.core import trace as t
from ctxtoll.core.tokens import TOKENS_PER_SIGNATURE_CHAR, chars_per_token, document_tokens, image_tokens
from ctxtoll.core.trace import Item, Step, Trace, TracedFile
from ctxtoll.core.units import count
from ctxtoll.files.state import read_object
from ctxtoll.sources.folders import identify
from ctxtoll.sources.lines import LineDecoder, blocks
from ctxtoll.sources.messages import Attachment, Block, Line, Message, Source, arguments_of
from ctxtoll.sources.records import SYNTHETIC_MODEL, Usage
from ctxtoll.sources.requests import counts_of, parse_time_ms

# The API's wrapping around a block, measured on real sessions.
_CALL_TOKENS, _RESULT_TOKENS, _TEXT_TOKENS = 50, 25, 5
_IMAGE_HEAD_BYTES = 1 << 17
_NEVER_SENT = frozenset(
    ["prompt_snapshot", "hook_system_message", "hook_non_blocking_error", "hook_cancelled", "async_hook_response"]
)
_NOT_TYPED = ("<local-", "<system-reminder", "<task-noti", "<bash-std", "<ide_", "[Request interrupted", "[ctxtoll")
_SLASH_COMMAND = re.compile(r"<command-name>/?([\w:.-]{1,80})</command-name>")
_WITH_SUBJECT = t.FILE_TOOLS | t.SHELL_TOOLS | t.AGENT_TOOLS | {t.SKILL_TOOL}


class Tracer:
    """Follows one conversation. A subclass can look at the text too, through the `saw_` methods."""

    def __init__(self, trace: Trace, program_of: Callable[[str], str]) -> None:
        self.trace = trace
        self.calls: dict[str | None, Item] = {}
        self._program_of = program_of
        self._coming = Step("", 0, "", [], [])
        self._open: Step | None = None
        self._usage: Usage | None = None
        self._version: str | None = None
        self._model = ""
        self.token_chars = chars_per_token()

    def saw_call(self, item: Item, call: Block) -> None:
        pass

    def saw_result(self, item: Item, call_id: str | None, text: str) -> None:
        pass

    def saw_reply(self, text: str) -> None:
        pass

    def add_assistant(self, line: Line, message: Message) -> None:
        if message.model == SYNTHETIC_MODEL:
            items = self._coming.before
        else:
            step = self._step_for(line, message)
            items = step.reply
        content = message.content
        for block in [Block("text", content)] if isinstance(content, str) else content or ():
            kind = block.type
            if kind == "tool_use" or kind == "server_tool_use":
                items.append(self._call(block))
            elif kind == "thinking" or kind == "redacted_thinking":
                signed = (len(block.signature) + len(block.data)) * TOKENS_PER_SIGNATURE_CHAR
                items.append(Item(t.THINKING, int(max(signed, len(block.thinking) / self.token_chars))))
            elif block.text:
                items.append(Item(t.REPLY, int(len(block.text) / self.token_chars) + 1))
                self.saw_reply(block.text)

    def _step_for(self, line: Line, message: Message) -> Step:
        key = message.id or line.request_id or str(parse_time_ms(line.timestamp))
        step, usage = self._open, message.usage
        if step and step.key == key and usage == self._usage:
            return step
        self._usage = usage
        *_, read, _, context = counts_of(usage) if usage else (0, 0, 0)
        # A relay may give every response one id.
        if not step or step.key != key or (not line.request_id and context and 0 != step.context_tokens != context):
            step = self._begin_step(key, line, message.model or "unknown")
        if context > step.context_tokens:
            step.context_tokens, step.read_tokens = context, read
        if usage and (usage.output_tokens or 0) > step.output_tokens:
            step.output_tokens = usage.output_tokens or 0
        return step

    def _begin_step(self, key: str, line: Line, model: str) -> Step:
        self.close_step()
        step = self._open = self._coming
        self._coming = Step("", 0, "", [], [])
        step.key, step.at_ms, step.model = key, parse_time_ms(line.timestamp), model
        if line.version != self._version:
            step.reloaded, self._version = step.reloaded or bool(self._version), line.version
        if model != self._model:
            self._model, self.token_chars = model, chars_per_token(model)
        self.trace.steps.append(step)
        return step

    def close_step(self) -> None:
        """A response with no usage is a copy, as after a distillation: it is history, and no request."""
        step, self._open = self._open, None
        if step and not step.context_tokens:
            self.trace.steps.pop()
            coming, self._coming = self._coming, step
            step.before += step.reply + coming.before
            step.reply, step.output_tokens = [], 0
            step.starts_turn = coming.starts_turn

    def _call(self, block: Block) -> Item:
        tool, subject = block.name or "unknown", ""
        if tool in _WITH_SUBJECT:
            arguments = arguments_of(block)
            if tool in t.SHELL_TOOLS:
                subject = self._program_of(arguments.command)
            elif tool in t.AGENT_TOOLS:
                subject = arguments.subagent_type or "general-purpose"
            else:
                subject = arguments.file_path or arguments.notebook_path or arguments.skill
        item = Item(t.CALL, int(len(block.input) / self.token_chars) + _CALL_TOKENS, tool, subject[:1000])
        self.calls[block.id] = item
        self.saw_call(item, block)
        return item

    def add_user(self, line: Line, content: str | list[Block] | None) -> None:
        for block in [Block("text", content)] if isinstance(content, str) else content or ():
            if block.type == "tool_result":
                self._result(block)
            elif block.source:
                self._coming.before.append(self._media(block, "", ""))
            elif block.text:
                self._text(line, block.text)

    def _text(self, line: Line, text: str) -> None:
        coming = self._coming
        item = Item(t.ATTACHMENT, int(len(text) / self.token_chars) + _TEXT_TOKENS)
        if line.is_compact_summary:
            item.cause = t.SUMMARY
            coming.boundary = coming.boundary.removeprefix(t.DISTILLATION) or t.AUTO_COMPACTION
        elif line.is_meta or text.startswith(_NOT_TYPED):
            item.tool = "skill and command text" if line.is_meta else t.NOTICES
        elif self.trace.agent_id:
            item.tool = "agent briefs"
        else:
            item.cause = t.PROMPT
            coming.starts_turn = coming.starts_turn or line.type == "user"
            if text.startswith("<command-") and (command := _SLASH_COMMAND.search(text, 0, 500)):
                item.tool, item.subject = t.SLASH_COMMAND, command[1]
                coming.reloaded |= command[1] == "exit"
        coming.before.append(item)

    def _result(self, block: Block) -> None:
        call = self.calls.get(block.tool_use_id) or Item(t.CALL, 0, "unknown")
        call.failed = bool(block.is_error)
        before, content = self._coming.before, block.content
        text = content if isinstance(content, str) else ""
        if isinstance(content, list):
            parts = [Block("text", part) if isinstance(part, str) else part for part in content]
            text = "\n".join([part.text for part in parts if part.text])
            before += [self._media(part, call.tool, call.subject) for part in parts if part.source]
        item = Item(t.RESULT, int(len(text) / self.token_chars) + _RESULT_TOKENS, call.tool, call.subject, call.failed)
        before.append(item)
        self.saw_result(item, block.tool_use_id, text)

    def _media(self, block: Block, tool: str, subject: str) -> Item:
        data = memoryview(block.source.data if isinstance(block.source, Source) else b"")
        if block.type == "image":
            size = image_tokens(str(data[1:_IMAGE_HEAD_BYTES], "ascii", "ignore"), self._model)
        else:
            size = document_tokens(len(data))
        return Item(t.IMAGE, int(size), tool, subject)

    def add_attachment(self, line: Line, attachment: Attachment) -> None:
        kind = attachment.type or "unknown"
        if kind == "queued_command" and attachment.command_mode != "task-notification":
            self.add_user(line, attachment.prompt)
        elif kind == "file" and b'"base64"' in bytes(memoryview(attachment.content)[:300]):
            self._coming.before.append(Item(t.IMAGE, int(image_tokens()), kind, attachment.filename or ""))
        elif kind not in _NEVER_SENT:
            a = attachment
            fields = a.content, a.snippet, a.files, a.skills, a.added_lines, a.added_blocks, a.prompt or ""
            if size := int((len(line.rendered) or sum(map(len, fields))) / self.token_chars):
                self._coming.before.append(Item(t.ATTACHMENT, size, kind, attachment.filename or ""))

    def add_boundary(self, line: Line) -> None:
        self.close_step()
        coming = self._coming
        for item in coming.before:
            item.until = len(self.trace.steps)
        # It was a distillation, unless a summary follows.
        manual = line.compact_metadata and line.compact_metadata.trigger == "manual"
        coming.boundary = t.DISTILLATION + t.MANUAL_COMPACTION * bool(manual)

    def finish(self) -> Trace:
        self.close_step()
        for step in self.trace.steps:
            if step.boundary.startswith(t.DISTILLATION):
                step.boundary = t.DISTILLATION
        return self.trace


def trace_file(path: str, new_tracer: Callable[[Trace], Tracer]) -> TracedFile:
    _, file_agent = identify(path)
    own = new_tracer(Trace(file_agent))
    if file_agent:
        own.trace.agent_type = str(read_object(path.removesuffix("jsonl") + "meta.json").get("agentType") or "")
    others: dict[str, Tracer] = {}

    def subagent(agent_id: str | None, parent_call: str | None) -> Tracer:
        if (agent_id := agent_id or "sidechain") not in others:
            call = own.calls.get(parent_call)
            others[agent_id] = new_tracer(Trace(agent_id, call.subject if call else "", echo=True))
        return others[agent_id]

    decoder = LineDecoder(Line, ("assistant", "user"))
    first_parent = b""
    with open(path, "rb", buffering=0) as file:
        for block, start, end, _ in blocks(file, 0, os.fstat(file.fileno()).st_size):
            lines = decoder.decode(block, start, end)
            first_parent = first_parent or next((bytes(line.parent_uuid) for line in lines if line.parent_uuid), b"")
            for outer in lines:
                line, tracer = outer, own
                if outer.data and isinstance(outer.data.message, Line):
                    line, tracer = outer.data.message, subagent(outer.data.agent_id, outer.parent_call)
                    line.timestamp = line.timestamp or outer.timestamp
                elif line.is_sidechain and not file_agent:
                    tracer = subagent(line.agent_id, None)
                if isinstance(message := line.message, Message):
                    if line.type == "assistant":
                        tracer.add_assistant(line, message)
                    elif line.type == "user":
                        tracer.add_user(line, message.content)
                elif line.attachment:
                    tracer.add_attachment(line, line.attachment)
                elif line.subtype == "compact_boundary":
                    tracer.add_boundary(line)
    traces = [trace for tracer in (own, *others.values()) if (trace := tracer.finish()).steps]
    if decoder.broken_lines:
        return TracedFile(traces, count(decoder.broken_lines, "broken line"))
    return TracedFile(traces, "its beginning is missing" if first_parent.startswith(b'"') and not file_agent else "")
