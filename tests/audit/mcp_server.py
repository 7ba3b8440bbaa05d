"""A stdio MCP server for tests. Its one argument is JSON that says what it offers."""

import json
import sys
import time
from pathlib import Path


def serve(tools=3, chars=1400, instructions="Looks things up.", always=(), delay=0, touch=None):
    if touch:
        Path(touch).touch()
    time.sleep(delay)
    listed = [
        {
            "name": f"t{number}",
            "description": ("Finds records by their fields. " * chars)[:chars],
            "inputSchema": {
                "type": "object",
                "properties": {"query": {"type": "string", "description": "What to find."}},
            },
            "_meta": {"anthropic/alwaysLoad": number in always},
        }
        for number in range(tools)
    ]
    for line in sys.stdin:
        request = json.loads(line)
        if "id" not in request:
            continue
        hello = {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "s", "version": "1"},
        }
        results = {
            "initialize": hello | ({"instructions": instructions} if instructions else {}),
            "tools/list": {"tools": listed},
            "tools/call": {"content": [{"type": "text", "text": "Found it."}]},
        }
        answer = (
            {"result": results[request["method"]]}
            if request["method"] in results
            else {"error": {"code": -32601, "message": "Unknown."}}
        )
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)


if __name__ == "__main__":
    serve(**json.loads(sys.argv[1]))
