import re
from random import Random

from playwright.sync_api import expect

from ctxtoll.core.units import tokens
from ctxtoll.demo.text import screenshot
from tests.support.browser import dashboard, drawn, show
from tests.support.fake_api import call
from tests.support.home import prompt, response


def write_copy(page):
    """Returns the command that the button copies."""
    page.get_by_role("button", name="Write the new session").click()
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    return page.evaluate("() => navigator.clipboard.readText()").split()


def test_the_distill_button_gives_a_session_that_the_client_resumes(home, client, visit):
    notes = client.cwd / "notes.txt"
    notes.write_text("".join(f"Line {number} of the notes.\n" for number in range(1500)), encoding="utf-8")
    client.api.play(main=[call("Read", file_path=str(notes)), "I have read them.", "Two.", "Three."])
    with client.conversation() as talk:
        for text in "Read the notes.", "Go on.", "And on.":
            talk.ask(text)
    before = client.api.last
    original = client.transcript(before.session_id)
    content = original.read_bytes()

    with dashboard(home) as served:
        page = visit(served)
        page.get_by_role("button", name="Distill").click()
        preview = home.json("distill", before.session_id, "--dry-run")
        expect(page.locator("dialog")).to_contain_text(
            f"{tokens(preview['tokens_before'])} → {tokens(preview['tokens_after'])}"
        )
        assert list(original.parent.glob("*.jsonl")) == [original]
        program, *resume = write_copy(page)
        entry = re.search(r"ctxtoll recall (\w+)", page.locator("dialog tr", has_text="notes.txt").inner_text())[1]
        page.click("dialog .done a")
        expect(page.locator("main")).to_contain_text(f"ctxtoll recall {entry}")

    client.api.play(main=["Resumed."])
    assert (program, client.run("Where were we?", *resume)["result"]) == ("claude", "Resumed.")
    assert "I have read them." in client.api.last.text
    assert "Line 700 of" in before.text
    assert "Line 700 of" not in client.api.last.text
    assert "Line 700 of" in home.run("recall", entry).stdout
    assert original.read_bytes() == content


def test_the_trim_button_takes_out_images_only(home, visit):
    data = screenshot(Random(1), 3000)
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}
    session = home.session().add(prompt([image, {"type": "text", "text": "Look at this."}]), response(write=9000))
    session.add(*(record for _ in range(3) for record in (prompt(), response(read=9000))))
    with dashboard(home) as served:
        page = visit(served)
        show(page, "sessions")
        page.get_by_role("button", name="Trim images").press("Enter")
        copy_id = write_copy(page)[-1]
        copy = session.path.with_stem(copy_id).read_text(encoding="utf-8")
        assert page.locator("dialog tr", has_text="ctxtoll recall").count() == 1
        page.keyboard.press("Escape")
        expect(page.locator(":focus")).to_have_text("Trim images")
        assert f"claude --resume {copy_id}" in show(page, f"sessions?id={session.id}")
    assert data not in copy
    assert "Look at this." in copy


def test_the_audit_starts_the_client_only_when_asked(home, client, visit):
    client.run("Hello.")
    started = home.path / "started"
    client.settings(hooks={"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {started}"}]}]})
    with dashboard(home, env=client.env) as served:
        page = visit(served)
        assert "The audit starts Claude Code" in show(page, "floor")
        assert not started.exists()
        page.get_by_role("button", name="Run the audit").click()
        page.set_default_timeout(120_000)
        text = drawn(page)
    assert started.exists()
    assert "Built-in tools" in text
    assert "ctxtoll floor fix workflows" in text
    assert len(client.api.of("main")) == 1
