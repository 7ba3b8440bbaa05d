"""The dashboard on a team database, in a browser."""

from ctxtoll.core.units import now_ms
from ctxtoll.demo.machine import write_history
from tests.support.browser import dashboard, drawn, show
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
