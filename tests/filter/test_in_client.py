"""The filter inside the real client."""

import re

import pytest

from ctxtoll.files.journal_lines import read_journal
from ctxtoll.filter.limits import CLIENT_PREVIEW_CHARS
from ctxtoll.install.installer import enable
from tests.filter.samples import sample, stand_in
from tests.filter.test_shorten import PROSE
from tests.support.fake_api import call


@pytest.fixture(autouse=True)
def filter_on(client):
    enable("filter", {})


def sent_for(client, *commands):
    client.api.play(main=[[call("Bash", command=command) for command in commands]])
    client.run("Go.")
    return client.api.last.blocks("tool_result")


def recall(request):
    return call("Bash", command=re.findall(r"ctxtoll recall \w+", request.results[-1])[-1])


def test_a_success_is_shortened_and_recalled_whole_without_a_prompt(client):
    client.allowed_tools = ["Bash(sh *)"]
    command = stand_in(client.cwd, "pytest-pass")
    client.api.play(main=[call("Bash", command=command), recall])
    client.run("Go.")
    shortened, recalled = client.api.last.results
    assert client.api.last.blocks("tool_use")[0]["input"] == {"command": command}
    assert "145 passed" in shortened
    assert "PASSED" not in shortened
    assert sample("pytest-pass").output.strip() in recalled


def test_parallel_failures_are_shortened_and_stay_failures(client):
    names = "jest-fail", "make-fail"
    results = sent_for(client, *(stand_in(client.cwd, name) for name in names))
    for name, result in zip(names, results, strict=True):
        assert result["is_error"]
        assert result["content"].startswith(f"Exit code {sample(name).status}\n")
        assert sample(name).lost_from(result["content"]) == []
        assert len(result["content"]) < 0.6 * len(sample(name).output)


@pytest.mark.parametrize("name", ["go-test-fail", "pytest-fail"])
def test_a_failure_that_the_client_cut_loses_nothing_more(client, name):
    command = stand_in(client.cwd, name)
    (filtered,) = sent_for(client, command)
    client.ctxtoll("disable", "filter")
    (plain,) = sent_for(client, command)
    assert "characters truncated" in filtered["content"]
    assert sample(name)._replace(output=plain["content"]).lost_from(filtered["content"]) == []
    assert len(filtered["content"]) < 0.7 * len(plain["content"])


def test_the_model_gets_the_failures_that_a_preview_hides(client):
    command = stand_in(client.cwd, "go-test-pass", PROSE + sample("go-test-fail").output + PROSE + "the very end")
    (filtered,) = sent_for(client, command)
    client.ctxtoll("disable", "filter")
    (plain,) = sent_for(client, command)
    assert "FAIL" not in plain["content"]
    assert len(plain["content"]) == pytest.approx(CLIENT_PREVIEW_CHARS, rel=0.1)
    assert sample("go-test-fail").lost_from(filtered["content"]) == []
    assert "the very end" in filtered["content"]


def test_the_result_fits_a_limit_that_the_user_lowered(client):
    client.settings(bashOutputMaxChars=5000)
    (result,) = sent_for(client, stand_in(client.cwd, "go-test-pass", sample("ruff-fail").output + "the very end"))
    assert re.search(r"F841.*the very end\n.*ctxtoll recall \w+\]$", result["content"], re.DOTALL)


def test_a_subagents_output_is_shortened_and_booked_to_it(client):
    commands = [call("Bash", command=stand_in(client.cwd, name)) for name in ("jest-pass", "jest-fail")]
    client.api.play(main=[call("Agent", description="tests", prompt="Run them.")], subagent=commands)
    client.run("Go.")
    last = client.api.of("subagent")[-1]
    assert all("ctxtoll recall" in result for result in last.results)
    assert [line["agent_id"] for line in read_journal("filter")] == [last.agent_id] * 2


def test_a_denied_command_stays_denied(client):
    client.settings(permissions={"deny": ["Bash(sh *)"]})
    (result,) = sent_for(client, stand_in(client.cwd, "pytest-pass"))
    assert result["is_error"]
    assert "passed" not in result["content"]


def test_without_the_mod_successes_are_still_shortened(client):
    client.settings(enabledPlugins={"ctxtoll-filter@skills-dir": False})
    passed, failed = sent_for(client, stand_in(client.cwd, "jest-pass"), stand_in(client.cwd, "jest-fail"))
    assert "ctxtoll recall" in passed["content"]
    assert "✓ rounds discount" in failed["content"]


def test_on_a_fault_the_original_passes(client, home):
    (home.own / "filter.toml").write_text("[broken", encoding="utf-8")
    results = sent_for(client, stand_in(client.cwd, "jest-pass"), stand_in(client.cwd, "jest-fail"))
    assert all("✓ rounds discount" in result["content"] for result in results)
