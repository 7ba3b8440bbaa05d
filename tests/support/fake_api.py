"""A scripted Messages API on loopback, which records each request and bills it as the real one would."""

import json
import threading
import time
import uuid
from collections import Counter
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ctxtoll.core.prices import PriceTable
from tests.support.fake_api_cache import PromptCache, block_tokens, blocks_of, prompt_tokens

KINDS = ("main", "subagent", "compaction", "side")
INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
PRICES = PriceTable()


def call(tool, /, **arguments):
    """A tool call, for a reply. It gets a new id each time it is sent."""
    return {"type": "tool_use", "name": tool, "input": arguments}


def thinking(signature_chars=400):
    return {"type": "thinking", "thinking": "", "signature": "s" * signature_chars}


@dataclass
class Reply:
    """`content` is text, a block, or a list of those. A script may also give the content alone."""

    content: object = "Done."
    usage: dict = field(default_factory=dict)  # Laid over what was metered.
    context_tokens: int = 0  # Pads the cache read until the context has this size.
    delay_seconds: float = 0
    status: int = 200  # With another status, `content` is the error's message.


@dataclass
class Request:
    kind: str
    number: int  # From 0, in this agent or else this kind, since the script was set.
    headers: dict = field(repr=False)
    raw: bytes = field(repr=False)
    model: str
    usage: dict = field(default_factory=dict)

    @property
    def session_id(self):
        return self.headers.get("x-claude-code-session-id")

    @property
    def agent_id(self):
        return self.headers.get("x-claude-code-agent-id")

    @property
    def body(self):
        return json.loads(self.raw)

    @property
    def messages(self):
        return self.body["messages"]

    def blocks(self, kind):
        return [block for message in self.messages for block in blocks_of(message["content"]) if block["type"] == kind]

    @property
    def results(self):
        """The text of each tool result, oldest first."""
        return [text_of(block.get("content")) for block in self.blocks("tool_result")]

    @property
    def text(self):
        """All text that the messages show the model, tool results included."""
        return "\n".join(text_of(message["content"]) for message in self.messages)

    @property
    def context_tokens(self):
        return sum(self.usage.get(name, 0) for name in INPUT_COUNTS)

    @property
    def cost_usd(self):
        if not self.usage:
            return 0.0
        fresh, written, read = (self.usage[name] for name in INPUT_COUNTS)
        long_lived = self.usage["cache_creation"]["ephemeral_1h_input_tokens"]
        return sum(PRICES.find(self.model).rates().split(fresh, self.usage["output_tokens"], written, long_lived, read))


def text_of(content):
    return "\n".join(block.get("text") or text_of(block.get("content")) for block in blocks_of(content))


class FakeApi:
    """Serves while used as a context manager."""

    def __init__(self):
        self.requests = []
        self.response_headers = {}
        self._cache = PromptCache()
        self._skipped_seconds = 0
        self._lock = threading.Lock()
        self._faults = []
        self.play()

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.socket.listen(128)  # A fan-out connects all at once.
        self._server.api = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        if self._faults:
            raise self._faults[0]

    def play(self, main=(), subagent=(), compaction=("<summary>The work so far.</summary>",) * 99, side=()):
        """Set the script for each kind of request: a function of the request, or a list of replies and such functions.

        Each subagent plays its list from the start. Past the end of a list, and for None, the reply is "Done."
        """
        self._scripts = dict(zip(KINDS, (main, subagent, compaction, side), strict=True))
        self._counts = Counter()

    def advance(self, seconds):
        """Move the cache's clock on."""
        self._skipped_seconds += seconds

    def of(self, kind):
        return [request for request in self.requests if request.kind == kind]

    @property
    def last(self):
        """The main conversation's latest request."""
        return self.of("main")[-1]

    @property
    def cost_usd(self):
        return sum(request.cost_usd for request in self.requests)

    def answer(self, headers, raw):
        """Record and bill the request. Returns it with its reply, whose content is now a list of blocks."""
        body = json.loads(raw)
        guess = "side" if not body.get("tools") else "subagent" if "x-claude-code-agent-id" in headers else "main"
        kind = headers.get("x-claude-code-request-class", guess)  # Older clients name no class.
        kind = kind if kind in KINDS else "subagent" if kind == "workflow" else "side"
        with self._lock:
            thread = kind, headers.get("x-claude-code-agent-id") if kind == "subagent" else None
            request = Request(kind, self._counts[thread], headers, raw, body["model"])
            self._counts[thread] += 1
            self.requests.append(request)
        reply = self._scripted(request)
        if reply.status != 200:
            return request, reply
        parts = reply.content if isinstance(reply.content, list) else [reply.content]
        content = [blocks_of(part)[0] if isinstance(part, str) else part for part in parts]
        content = [{"id": new_id("toolu")} | part if part["type"] == "tool_use" else part for part in content]
        with self._lock:
            usage = self._cache.bill(body, time.monotonic() + self._skipped_seconds)
        usage["cache_read_input_tokens"] += max(0, reply.context_tokens - sum(usage[name] for name in INPUT_COUNTS))
        usage |= {"output_tokens": sum(map(block_tokens, content))} | reply.usage
        if "cache_creation_input_tokens" in reply.usage and "cache_creation" not in reply.usage:
            written = usage["cache_creation_input_tokens"]
            usage["cache_creation"] = {"ephemeral_5m_input_tokens": written, "ephemeral_1h_input_tokens": 0}
        request.usage = usage
        return request, Reply(content, delay_seconds=reply.delay_seconds)

    def _scripted(self, request):
        step = self._scripts[request.kind]
        if not callable(step):
            step = step[request.number] if request.number < len(step) else None
        try:
            step = step(request) if callable(step) else step
        except Exception as fault:  # A script's fault belongs to the test, not to a server thread.
            self._faults.append(fault)
            return Reply(repr(fault), status=400)
        return step if isinstance(step, Reply) else Reply(step or "Done.")


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def stream_events(request, content):
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": request.model, "content": []}
    yield "message_start", {"message": message | {"stop_reason": None, "usage": request.usage | {"output_tokens": 1}}}
    for index, block in enumerate(content):
        name, empty, delta = {
            "text": ("text", "", {"type": "text_delta", "text": block.get("text")}),
            "thinking": ("signature", "", {"type": "signature_delta", "signature": block.get("signature")}),
            "tool_use": ("input", {}, {"type": "input_json_delta", "partial_json": json.dumps(block.get("input"))}),
        }[block["type"]]
        yield "content_block_start", {"index": index, "content_block": block | {name: empty}}
        yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    stop_reason = "tool_use" if any(block["type"] == "tool_use" for block in content) else "end_turn"
    yield "message_delta", {"delta": {"stop_reason": stop_reason}, "usage": request.usage}
    yield "message_stop", {}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        path = self.path.partition("?")[0]
        if path == "/v1/messages/count_tokens":
            return self.respond(200, "application/json", json.dumps({"input_tokens": prompt_tokens(json.loads(raw))}))
        if path != "/v1/messages":
            return self.send_error(404)
        request, reply = self.server.api.answer({name.lower(): value for name, value in self.headers.items()}, raw)
        time.sleep(reply.delay_seconds)
        if reply.status != 200:
            error = {"type": "error", "error": {"type": "invalid_request_error", "message": reply.content}}
            return self.respond(reply.status, "application/json", json.dumps(error))
        events = stream_events(request, reply.content)
        text = "".join(f"event: {name}\ndata: {json.dumps({'type': name} | data)}\n\n" for name, data in events)
        return self.respond(200, "text/event-stream", text)

    def respond(self, status, content_type, text):
        headers = {"Content-Type": content_type, "Content-Length": len(text), "request-id": new_id("req")}
        self.send_response(status)
        for name, value in (headers | self.server.api.response_headers).items():
            self.send_header(name, str(value))
        try:
            self.end_headers()
            self.wfile.write(text.encode())
        except ConnectionError:  # The client was interrupted, or ended this agent.
            self.close_connection = True

    def log_message(self, *_):
        pass
