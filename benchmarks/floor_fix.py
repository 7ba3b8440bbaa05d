"""What `floor fix --yes` takes off the real client's first request."""

import json
import sys
from pathlib import Path

from tests.support.client import merge_json, scratch_client
from tests.support.fake_api import call

SERVER = Path(__file__).parents[1] / "tests" / "audit" / "mcp_server.py"


def run(bench):
    for name, tools, target in ("default set-up", 0, "40%"), ("40 MCP tools in use, tool search off", 40, "75%"):
        with scratch_client(bench.home().path) as client:
            state = {"projects": {str(client.cwd): {"hasTrustDialogAccepted": True}}}
            if tools:
                server = {"command": sys.executable, "args": [str(SERVER), json.dumps({"tools": tools})]}
                state["mcpServers"] = {"big": server}
                client.settings(env={"ENABLE_TOOL_SEARCH": "false"})
                client.api.play(main=[call("mcp__big__t0", query="x")])
            merge_json(client.config / ".claude.json", state)
            client.run("Hello.")
            client.ctxtoll("floor", "fix", "--yes")
            client.run("Hello.")
            before, after = len(client.api.requests[0].raw), len(client.api.last.raw)
        saving = f"{1 - after / before:.1%} less"
        bench.report(f"floor fix: {name}", f"{after:,} bytes", f"before {before:,} bytes", saving, target)
