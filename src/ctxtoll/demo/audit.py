"""A made-up probe and audit of the floor, because the demo must start no client."""

from typing import Any

# Name, kind, tokens, and tokens deferred.
_PARTS = [
    ("System prompt", "system", 6420, 0),
    ("Built-in tools", "tools", 11_870, 14_200),
    ("MCP server tracker", "mcp", 4930, 0),
    ("MCP server browser", "mcp", 610, 8350),
    ("Memory CLAUDE.md", "memory", 5840, 0),
    ("Skills", "skills", 2760, 0),
    ("Agents", "agents", 790, 0),
    ("Environment and listings", "other", 1180, 0),
]
_USD_PER_TOKEN = 0.0011


def _finding(id: str, title: str, tokens: int, **rest: Any) -> dict[str, Any]:
    return {"id": id, "title": title, "tokens": tokens, "usd_per_month": tokens * _USD_PER_TOKEN, **rest}


def _fix(id: str, title: str, tokens: int, loses: str, rule: str) -> dict[str, Any]:
    changes = [{"path": ["permissions", "deny"], "value": rule, "add": True}]
    return _finding(id, title, tokens, loses=loses, supported=True, changes=changes)


def demo_audit(project: str) -> dict[str, Any]:
    parts = [dict(zip(("name", "kind", "tokens", "deferred_tokens"), part, strict=True)) for part in _PARTS]
    shared = {"project": project, "floor_tokens": sum(part[2] for part in _PARTS), "uncounted": []}
    advice = "Keep what every task needs, and move the rest to skills or to rules with `paths:`."
    findings = [
        _finding("memory:CLAUDE.md", "CLAUDE.md is long", 5840, detail=advice),
        _fix("mcp:tracker", "MCP server never used: tracker (14 tools)", 4930, "That server.", "mcp__tracker"),
        _fix("workflows", "Built-in tool never used: Workflow", 2140, "Multi-agent workflows.", "Workflow"),
    ]
    probe = {"model": "claude-opus-5-6", "measured": False, "tool_search": True, "parts": parts, "compare": []}
    audit = {"sessions": 53, "priced_days": 30, "findings": findings, "applied": ["tool-search"]}
    return {"probe": shared | probe, "audit": shared | audit}
