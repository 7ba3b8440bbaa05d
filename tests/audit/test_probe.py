import json
import sys

import msgspec
import psutil
import pytest

from ctxtoll.audit.answer import Answer
from ctxtoll.audit.instructions import project_files, with_imports
from ctxtoll.audit.probe import Prober
from tests.support.client import merge_json

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="The stand-in client is a shell script.")


def test_parts_add_up_and_nothing_is_spent_or_left(project):
    servers = {"slow one": project.server(delay=0.5), "eager": project.server() | {"alwaysLoad": True}}
    project.state(mcpServers=servers | {"broken": {"command": "/gone"}})
    project.client.settings(hooks={"SessionStart": [{"hooks": [{"type": "command", "command": "exit 0"}]}]})
    project.write("CLAUDE.md", "Be brief. " * 300)
    project.write(".claude/rules/style.md", "Use tabs. " * 100)
    project.write(".claude/agents/critic.md", "---\nname: critic\ndescription: Finds faults in plans.\n---\nGo.")
    probe = project.json("probe")
    parts = {part["name"]: part for part in probe["parts"]}
    assert sum(part["tokens"] for part in parts.values()) == probe["floor_tokens"]
    named = ["System prompt", "Built-in tools", "Memory CLAUDE.md", "Rule .claude/rules/style.md", "Skills", "Agents"]
    assert all(parts[name]["tokens"] > 0 for name in [*named, "Environment and listings"])
    assert parts["MCP server slow one"]["tokens"] < 50 < 1000 < parts["MCP server slow one"]["deferred_tokens"]
    assert parts["MCP server eager"]["tokens"] > 1000
    assert probe["uncounted"] == ["MCP server broken, which failed to start."]
    assert project.client.api.requests == []
    config = project.client.config
    assert [*config.glob("projects/**/*.jsonl"), *config.glob("session-env/*"), *config.glob("sessions/*")] == []


def test_compare_overrides_the_users_setting_and_pays_only_when_asked(project):
    project.state(mcpServers={"big": project.server(tools=40)})
    project.client.settings(env={"ENABLE_TOOL_SEARCH": "false"})
    free = project.json("probe", "--compare")
    unset, off, auto = (variant["floor_tokens"] for variant in free["compare"])
    assert 2 * unset < off < auto
    assert next(part for part in free["parts"] if part["kind"] == "mcp")["tokens"] > 15_000
    assert project.client.api.requests == []
    paid = project.json("probe", "--compare", "--paid")
    served = [request.context_tokens for request in project.client.api.requests]
    assert [variant["floor_tokens"] for variant in paid["compare"]] == served
    assert sum(part["tokens"] for part in paid["parts"]) == paid["floor_tokens"] == served[1]
    assert not list(project.client.config.glob("projects/**/*.jsonl"))


def test_a_projects_own_programs_run_only_once_it_is_trusted(project):
    marks = project.home.path / "marks"
    marks.mkdir()
    hook = {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch '{marks}/hook'"}]}]}
    project.write(".claude/settings.json", json.dumps({"hooks": hook, "apiKeyHelper": f"touch '{marks}/key'; echo k"}))
    project.write(".mcp.json", json.dumps({"mcpServers": {"own": project.server(touch=str(marks / "server"))}}))
    project.write("CLAUDE.md", "Be brief. " * 900)
    project.trust(False)
    assert "not trusted" in project.run("probe").stdout
    assert project.findings()["memory:CLAUDE.md"]["tokens"] == 3000
    assert not list(marks.iterdir())
    project.trust(True)
    assert project.json("probe")["uncounted"] == []
    assert {mark.name for mark in marks.iterdir()} == {"hook", "key", "server"}


def test_trust_reaches_subfolders_but_not_another_repository(home):
    (home.path / "work" / "clone" / ".git").mkdir(parents=True)
    merge_json(home.claude / ".claude.json", {"projects": {str(home.path / "work"): {"hasTrustDialogAccepted": True}}})
    trusted = [Prober(str(home.path / name), 1).trusted for name in ("work/src", "work/clone/src", "workshop")]
    assert trusted == [True, False, False]


def test_a_server_that_never_starts_is_left_out_and_named(project):
    project.state(mcpServers={"stuck": project.server(delay=60)})
    assert project.json("probe", "--timeout", "9")["uncounted"] == ["MCP server stuck, which did not start in time."]
    assert not [each for each in psutil.process_iter(["cmdline"]) if '{"delay": 60}' in (each.info["cmdline"] or [])]


@posix_only
@pytest.mark.parametrize(
    ("script", "message"),
    [
        (None, "was not found"),
        ('[ "$1" = --version ] && echo 1.0.3 || { echo "unknown option" >&2; exit 1; }', "1.0.3 did not answer"),
        ("echo junk; sleep 60", "did not answer in 1 seconds"),
        ("""while read x; do echo '{"type":"control_response","response":{"response":{}}}'; done""", "unknown form"),
    ],
)
def test_a_missing_old_or_hanging_client_gets_a_clear_error(home, script, message):
    program = home.path / "stand-in"
    if script:
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
    patience = ["--timeout", "1"] * ("seconds" in message)
    assert message in home.run("floor", "probe", *patience, env={"CTXTOLL_CLAUDE": str(program)}, status=1).stderr


def test_an_older_clients_answer_has_names_for_ids_and_no_word_on_tool_search():
    categories = [{"name": "System prompt", "tokens": 900}, {"name": "MCP tools (deferred)", "tokens": 500}]
    with_search, without = (
        msgspec.convert({"totalTokens": 900, "categories": each}, Answer) for each in (categories, categories[:1])
    )
    assert (with_search.category("system_prompt"), with_search.deferred_tokens) == (900, 500)
    assert (with_search.tool_search.enabled, without.tool_search.enabled) == (True, False)


def test_imports_and_rule_scopes_are_read_as_the_client_reads_them(project):
    project.write("CLAUDE.md", "\ufeff@a.md `@quoted.md` me@mail.md\r\n```\r\n@quoted.md\r\n```\r\n@missing.md")
    chain = {"a": "@docs/b.md @CLAUDE.md", "docs/b": "@c.md", "docs/c": "@d.md", "docs/d": "@e.md", "docs/e": "Far."}
    for name, text in (chain | {"quoted": "No.", "mail": "No."}).items():
        project.write(f"{name}.md", f"Text. {text}")
    project.write(".claude/rules/scoped.md", '---\npaths: ["*.py"]\n---\nText.')
    project.write(".claude/rules/deep/globbed.md", '---\nglobs: ["*.py"]\n---\nText.')
    ours = {path for root in project_files(str(project.path)) for path in with_imports(root)}
    theirs = [part["name"].split()[1] for part in project.json("probe")["parts"] if part["kind"] in ("memory", "rule")]
    assert ours == {str(project.path / name) for name in theirs}
    assert len(ours) == 6
