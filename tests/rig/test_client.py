import pytest

from tests.support.fake_api import Reply, call, thinking


def test_the_client_and_the_api_agree_on_the_bill(client):
    agent = call("Agent", description="Look", prompt="Look around.", run_in_background=False)
    client.api.play([[thinking(), call("Bash", command="echo seen")], agent, "Finished."], subagent=["A report."])
    result = client.run("Go.")
    assert [request.kind for request in client.api.requests] == ["main", "main", "subagent", "main"]
    assert result["result"] == "Finished."
    assert result["total_cost_usd"] == pytest.approx(client.api.cost_usd)
    first, second, _ = client.api.of("main")
    assert second.results[0].startswith("seen")
    assert second.usage["cache_read_input_tokens"] == first.context_tokens


def test_a_conversation_meets_a_cold_cache_and_a_compaction(client):
    client.api.play(["One.", "Two.", Reply("Three.", context_tokens=90_000)])
    with client.conversation() as conversation:
        assert conversation.ask("First.")["result"] == "One."
        client.api.advance(301)
        conversation.ask("Second.")
        assert client.api.last.usage["cache_read_input_tokens"] == 0
        conversation.ask("Third.")
        assert client.api.last.context_tokens == 90_000
        conversation.ask("/compact")
    assert [request.kind for request in client.api.requests] == ["main"] * 3 + ["compaction"]


def test_a_subscriber_resumes_on_the_one_hour_cache(client):
    client.subscribe()
    session_id = client.run("First.")["session_id"]
    client.age(3000)
    client.run("Second.", "--resume", session_id)
    first, second = client.api.requests
    assert second.usage["cache_read_input_tokens"] == first.usage["cache_creation"]["ephemeral_1h_input_tokens"] > 0


def test_a_terminal_takes_a_prompt_and_shows_the_reply(client):
    client.api.play(["A scripted reply."])
    with client.terminal() as terminal:
        terminal.send("Say something about the weather today.")
        terminal.wait_for("A scripted reply.")
    assert "the weather" in client.api.last.text
    assert {request.kind for request in client.api.requests} == {"main", "side"}
