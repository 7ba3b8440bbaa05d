"""The dashboard on a team database, in a browser."""

from playwright.sync_api import expect

from ctxtoll.core.units import now_ms
from ctxtoll.demo.machine import write_history
from tests.support.browser import dashboard, drawn, show
from tests.support.otlp import as_json, event
from tests.team.machines import another, push


def test_spend_and_floor_are_drawn_by_member_and_machine(home, team, visit):
    with dashboard(home, "--database", team.url) as served:
        page = visit(served)
        assert "Nothing has been pushed yet" in drawn(page)
        for seed, name in enumerate(["ana", "ben"]):
            write_history(str((machine := another(home, name)).claude), 3_000_000, now_ms(), 20, 1000, seed)
            push(machine, team.member(name), f"{name}-laptop")
        for view in "spend", "floor":
            text = show(page, view)
            assert all(word in text for word in ("By member", "By machine", "ana-laptop", "ben-laptop")), text
        assert page.inner_text("nav").split() == ["Spend", "Floor"]


def test_members_known_only_from_telemetry_are_all_listed_and_a_click_narrows_to_one(home, team, visit):
    names = [f"<i>ci-{number}" for number in range(9)]
    with dashboard(home, "--database", team.url) as served:
        for number, name in enumerate(names):
            batch = as_json(*(event("sdk") for _ in range(9 - number)))
            assert served.request("/v1/logs", "POST", batch, **{"ctxtoll-member": name})[0] == 200
        page = visit(served, viewport={"width": 360, "height": 740})
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 360
        assert page.locator("tbody a").all_inner_texts() == names
        assert "Telemetry counts as hidden spend" in page.inner_text("aside")
        page.get_by_role("link", name=names[-1]).click()
        expect(page.locator("tbody a")).to_have_text(names[-1:])
        expect(page.locator(".bar", has_text="sdk")).to_contain_text("1×")
        page.get_by_role("button", name="Member: ").click()
        expect(page.locator("tbody a")).to_have_text(names)
