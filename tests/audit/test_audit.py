import json

import pytest

from tests.support.fake_api import Reply, call
from tests.support.home import ago, prompt, response

LONG = "Knows a great deal about one thing. " * 20


def test_findings_are_ranked_by_the_toll_on_this_history(project):
    servers = {
        "eager": project.server() | {"alwaysLoad": True},
        "marked": project.server(always=[1], instructions=""),
        "wordy": project.server(tools=1, chars=5000, instructions="Says much. " * 500),
        "fits": project.server(tools=1, chars=4000),
    }
    project.state(mcpServers=servers)
    project.write("CLAUDE.md", "Short. @docs/long.md")
    project.write("docs/long.md", "Be brief. " * 900)
    project.write(".claude/rules/all.md", "Use tabs. " * 100)
    project.write(".claude/rules/scoped.md", '---\npaths: ["*.py"]\n---\n' + "Use tabs. " * 100)
    for days in 29, 0:
        replies = [response(0, 1, read=20_000, at=ago(days * 86400 + 60 - second)) for second in range(50)]
        project.home.session(cwd=str(project.path)).add(prompt(at=ago(days * 86400 + 61)), *replies)
    found = project.findings()
    assert {"always-load:eager", "always-load:marked", "no-instructions:marked", "mcp:eager"} <= set(found)
    assert [id for id in found if id.startswith(("descriptions", "no-instr"))] == [
        "descriptions:wordy",
        "no-instructions:marked",
    ]
    assert "its instructions, mcp__wordy__t0" in found["descriptions:wordy"]["detail"]
    assert "docs/long.md" in found["memory:CLAUDE.md"]["detail"]
    assert found["rules"]["title"] == "1 rule with no path scope"
    costs = [finding["usd_per_month"] for finding in found.values()]
    assert costs == sorted(costs, reverse=True)
    assert found["workflows"]["usd_per_month"] == pytest.approx(found["workflows"]["tokens"] * 100 * 0.2e-6, rel=0.04)


@pytest.mark.parametrize(
    ("settings", "words", "supported"),
    [
        ({"env": {"ENABLE_TOOL_SEARCH": "false"}}, "Tool search is off, so", True),
        ({"env": {"ENABLE_TOOL_SEARCH": "auto:5"}}, "on a 200k window they would be", True),
        ({"env": {"ENABLE_TOOL_SEARCH": "auto:5"}, "model": "claude-opus-4-5"}, "On a 1M window", False),
        ({"env": {"CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS": "1"}}, "that is right here", False),
        ({"model": "claude-3-5-haiku-20241022"}, "cannot search", False),
        ({"permissions": {"deny": ["ToolSearch"]}}, "A deny rule", False),
    ],
)
def test_tool_search_is_judged_by_why_it_is_off(project, settings, words, supported):
    project.state(mcpServers={"some": project.server(tools=10)})
    project.client.settings(**settings)
    finding = project.findings()["tool-search"]
    assert words in finding["title"] + finding["detail"]
    assert finding["supported"] == supported


def test_a_gateway_that_rejects_tool_search_is_seen_in_the_transcript(project):
    refusal = Reply("tools.9.defer_loading: Extra inputs are not permitted", status=400)
    project.client.api.play(main=lambda request: refusal if b"defer_loading" in request.raw else None)
    project.client.run("Hello.")
    assert "rejects tool search" in project.findings()["tool-search"]["title"]
    project.client.settings(env={"ENABLE_TOOL_SEARCH": "false"})
    assert "that is right here" in project.findings()["tool-search"]["title"]


def test_a_default_set_up_loses_40_percent_and_undo_restores_it(project):
    project.settings.write_text(original := '{"theme": "dark"}')
    before = project.first_request()
    assert "disableWorkflows" in project.run("fix", "--dry-run").stdout
    assert project.settings.read_text() == original
    assert all(step["kept"] for step in project.json("fix", "--yes")["steps"])
    assert project.first_request().context_tokens <= 0.6 * before.context_tokens
    assert project.findings() == {}
    project.run("fix", "--undo")
    assert project.settings.read_text() == original


def test_40_tools_with_search_off_lose_75_percent_and_the_server_in_use_stays(project):
    project.state(mcpServers={"big": project.server(tools=40)})
    project.client.env["ENABLE_TOOL_SEARCH"] = "false"
    project.client.api.play(main=[call("mcp__big__t3", query="x")])
    project.client.run("Hello.")
    before = project.client.api.requests[0]
    project.run("fix", "--yes")
    after = project.first_request()
    assert after.context_tokens <= 0.25 * before.context_tokens
    assert "mcp__big__t39" in after.text


def test_what_is_in_use_stays_and_the_rest_goes(project):
    servers = {name: project.server(tools=10) for name in ("used.one", "idle", "idle two")}
    project.state(mcpServers=servers)
    for name in "called", "typed", "spare":
        project.write(
            f".claude/skills/{name}/SKILL.md", f"---\nname: {name}\ndescription: {name}-skill {LONG}\n---\nGo."
        )
        project.write(f".claude/agents/{name}.md", f"---\nname: {name}\ndescription: {name}-agent {LONG}\n---\nGo.")
    agent = call("Agent", description="d", prompt="p", subagent_type="called")
    main = [call("Skill", skill="called"), call("ListAgents"), agent]
    project.client.api.play(main=main, subagent=[call("mcp__used_one__t0", query="x")])
    project.client.run("/typed")
    project.write(".claude/skills/fresh/SKILL.md", f"---\nname: fresh\ndescription: fresh-skill {LONG}\n---\nGo.")
    project.state(mcpServers=servers | {"fresh": project.server(tools=10)})
    found = project.findings()
    assert not any(found[id]["supported"] for id in ("mcp:idle", "agent:spare")), "One session is too few."
    for _ in range(4):
        project.home.session().add(prompt(at=ago(86_400)), response(at=ago(86_400)))
    prose = {path: path.read_bytes() for path in project.path.rglob("*.md")}
    project.run("fix", "--yes")
    sent = project.first_request().raw.decode()
    kept = ["called-skill", "typed-skill", "fresh-skill", "called-agent", "mcp__used_one__t0", '"name":"ListAgents"']
    assert [word for word in [*kept, "mcp__fresh__t0"] if word not in sent] == []
    assert [word for word in ("spare-skill", "spare-agent", "mcp__idle", '"name":"Workflow"') if word in sent] == []
    assert prose == {path: path.read_bytes() for path in prose}


def test_without_a_history_nothing_counts_as_unused(project):
    assert project.json("fix", "--yes")["steps"] == []
    assert "is not a fix here" in project.run("fix", "workflows", status=1).stderr
    assert not project.settings.exists()


def test_nothing_is_applied_unasked(project):
    project.client.env["ENABLE_TOOL_SEARCH"] = "false"
    assert "pass --yes" in project.run("fix", status=1).stderr
    assert not project.settings.exists()


def test_a_change_that_does_not_lower_the_floor_is_taken_back(project):
    project.write(".claude/settings.json", json.dumps({"disableWorkflows": False}))
    project.first_request()
    steps = project.json("fix", "workflows", "wakeups")["steps"]
    assert {step["id"]: step["kept"] for step in steps} == {"workflows": False, "wakeups": True}
    assert json.loads(project.settings.read_text()) == {"permissions": {"deny": ["ScheduleWakeup"]}}
