"""What every request describes and the history never calls. Without a history nothing counts as unused."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from ctxtoll.audit.answer import Agent, Skill
from ctxtoll.audit.finding import Finding, Scene, deny, listed
from ctxtoll.core.units import count
from ctxtoll.install.client import in_force
from ctxtoll.install.record import Change

_WORTH_TOKENS = 50
# What the user set up themselves is taken away unasked only on this much evidence.
_ENOUGH_SESSIONS = 5
_PROJECT_SCOPES = ("project", "local", "projectSettings", "localSettings")
_RESOURCE_TOOLS = ("ListMcpResourcesTool", "ReadMcpResourceTool")


class _BuiltIn(Struct):
    """It is in use if the history has a call to one of `tools` or `signs`, which are tools and skills that need it."""

    id: str
    tools: Sequence[str]
    loses: str
    signs: Sequence[str] = ()
    setting: str = ""


_OPTIONAL = [
    _BuiltIn(
        "workflows", ["Workflow"], "Multi-agent workflows.", ["workflow-authoring", "workflows"], "disableWorkflows"
    ),
    _BuiltIn("wakeups", ["ScheduleWakeup"], "A /loop that sets its own pace.", ["loop"]),
    _BuiltIn(
        "review-findings",
        ["ReportFindings"],
        "Structured review findings.",
        ["code-review", "review", "security-review"],
    ),
    _BuiltIn("agent-list", ["ListAgents"], "Listing other agents.", ["SendMessage"]),
]
# These cost more than their names only where tool search is off.
_DEFERRED = [
    _BuiltIn("cron", ["CronCreate", "CronDelete", "CronList"], "Scheduled prompts.", ["loop", "schedule"]),
    _BuiltIn("worktrees", ["EnterWorktree", "ExitWorktree"], "Moving a session into a git worktree."),
    _BuiltIn("notebooks", ["NotebookEdit"], "Editing Jupyter notebooks."),
    _BuiltIn("monitor", ["Monitor"], "Watching a background command's output.", ["loop"]),
]


def unused_findings(scene: Scene, search_comes_on: bool) -> Iterator[Finding]:
    if scene.use.sessions:
        found = [*_built_ins(scene, search_comes_on), *_skills(scene), *_agents(scene), *_servers(scene)]
        yield from (finding for finding in found if finding.tokens >= _WORTH_TOKENS)


def _built_ins(scene: Scene, search_comes_on: bool) -> Iterator[Finding]:
    """Each is measured by leaving it out, so one that this client lacks, or that is already off, drops out."""
    used = {*scene.use.tools, *scene.use.skills}
    base: dict[str, Any] = {"env": {"ENABLE_TOOL_SEARCH": "true"}} if search_comes_on else {}
    optional = _OPTIONAL + ([] if search_comes_on or scene.answer.tool_search.enabled else _DEFERRED)
    unused = [each for each in optional if used.isdisjoint([*each.tools, *each.signs])]
    with_all = scene.prober.ask(base, bare=True).total_tokens if unused else 0
    for each in unused:
        without = {each.setting: True} if each.setting else {"permissions": {"deny": each.tools}}
        yield Finding(
            id=each.id,
            title=f"Built-in {'tools' if each.tools[1:] else 'tool'} never used: {listed(each.tools)}",
            tokens=with_all - scene.prober.ask(base | without, bare=True).total_tokens,
            supported=True,
            loses=each.loses,
            changes=[Change((each.setting,), True)] if each.setting else [deny(tool) for tool in each.tools],
        )


def _had_its_chance(scene: Scene, item: Skill | Agent) -> bool:
    """A file newer than the last session, or in a project with no sessions, has not been passed over."""
    is_new = os.path.exists(item.path) and os.path.getmtime(item.path) * 1000 > scene.use.last_ms
    return not is_new and (scene.use.has_project or item.source not in _PROJECT_SCOPES)


def _too_few_sessions(scene: Scene) -> str:
    sessions = scene.use.sessions
    return f"A history of {count(sessions, 'session')} is too short to be sure." * (sessions < _ENOUGH_SESSIONS)


def _short_names(names: Sequence[str]) -> set[str]:
    """A plugin's `name` may be called with its `plugin:` or without."""
    return {name.rpartition(":")[2].lower() for name in names}


def _skills(scene: Scene) -> Iterator[Finding]:
    used, layers = _short_names([*scene.use.skills]), scene.prober.layers()
    if "Workflow" in scene.use.tools:
        used.add("workflow-authoring")
    unused = [
        skill
        for skill in scene.answer.skills.skill_frontmatter
        if used.isdisjoint(_short_names([skill.name])) and not in_force(layers, "skillOverrides", skill.name)[0]
    ]
    own = [skill for skill in unused if skill.source != "built-in"]
    groups = [
        ("bundled-skills", "bundled skill", [skill for skill in unused if skill.source == "built-in"]),
        ("skills", "skill", [skill for skill in own if _had_its_chance(scene, skill)]),
        ("new-skills", "new skill", [skill for skill in own if not _had_its_chance(scene, skill)]),
    ]
    for id, noun, skills in groups:
        skills.sort(key=lambda skill: -skill.tokens)
        yield Finding(
            id=id,
            title=f"{count(len(skills), noun)} never used: {listed([skill.name for skill in skills], 3)}",
            tokens=sum(skill.tokens - len(skill.name) // 3 for skill in skills),
            project_only=all(skill.source in _PROJECT_SCOPES for skill in skills),
            supported=id != "new-skills",
            loses="Their descriptions. They keep their names and can still be called.",
            changes=[Change(("skillOverrides", skill.name), "name-only") for skill in skills],
        )


def _agents(scene: Scene) -> Iterator[Finding]:
    main_agents = [str(values.get("agent")) for values in scene.prober.layers().values()]
    used = _short_names([*scene.use.agent_types, *main_agents])
    for agent in scene.answer.agents:
        if used.isdisjoint(_short_names([agent.agent_type])):
            doubt = _too_few_sessions(scene) if _had_its_chance(scene, agent) else "It is newer than your sessions."
            yield Finding(
                id=f"agent:{agent.agent_type}",
                title=f"Agent never used: {agent.agent_type}",
                detail=doubt,
                tokens=agent.tokens,
                project_only=agent.source in _PROJECT_SCOPES,
                supported=not doubt,
                loses="That agent. Its file stays.",
                changes=[deny(f"Agent({agent.agent_type})")],
            )


def _servers(scene: Scene) -> Iterator[Finding]:
    answer, use = scene.answer, scene.use
    hooks = str([values.get("hooks") for values in scene.prober.layers().values()])
    for server in answer.connected:
        loaded, deferred = answer.tools_of(server, loaded=True), answer.tools_of(server, loaded=False)
        # A name that holds "__" is cut there in the history's count.
        called = server.key.partition("__")[0] in use.mcp_servers or server.key in use.mcp_servers
        prompted = any(name.startswith((f"mcp__{server.key}__", f"{server.name}:")) for name in use.skills)
        if called or prompted or f"'server': {server.name!r}" in hooks:
            continue
        local = server.scope in _PROJECT_SCOPES
        doubt = _too_few_sessions(scene)
        if local and not use.has_project:
            doubt = "This project has no sessions yet."
        elif any(tool in use.tools for tool in _RESOURCE_TOOLS) or not loaded + deferred:
            doubt = "It may be in use for its resources, which the history does not show by server."
        elif use.offers and not any(offer.has_server(server.key) for offer in use.offers):
            doubt = "None of your recent sessions had it, so it may be new."
        # That setting also drops the server's instructions, but takes only plain names.
        off = Change(("deniedMcpServers",), {"serverName": server.name}, add=True)
        yield Finding(
            id=f"mcp:{server.key}",
            title=f"MCP server never used: {server.name} ({count(len(loaded + deferred), 'tool')})",
            detail=doubt,
            tokens=answer.tokens_of(server) + sum(len(tool.name) // 3 for tool in deferred),
            project_only=local,
            supported=not doubt,
            loses="That server, in every project. Its configuration stays.",
            changes=[off if server.name == server.key else deny(f"mcp__{server.key}")],
        )
