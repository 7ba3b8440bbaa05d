import json
import re
from random import Random

import pytest
from playwright.sync_api import expect

from ctxtoll.core.units import dollars, duration, tokens
from ctxtoll.files.journal import record
from ctxtoll.terminal.distill import size
from ctxtoll.terminal.hidden import percent
from ctxtoll.web.source import VIEWS
from tests.support.browser import dashboard, drawn, show
from tests.support.home import ScratchHome, ago, prompt, response

PHONE = {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with dashboard(ScratchHome(tmp_path_factory.mktemp("demo")), "--demo") as served:
        yield served


def title(text):
    return {"type": "ai-title", "aiTitle": text}


def dearest_session(served):
    return f"sessions?id={served.json('sessions')['rows'][0]['key']}"


def test_every_view_of_the_demo_has_something_to_show_and_fits_a_phone(demo, visit):
    page = visit(demo, viewport=PHONE, color_scheme="dark")
    assert demo.key not in page.url
    wanted = {
        "spend": ["prompt_suggestion", "unattributed", "cache reads", "billing-api"],
        "sessions": ["Checkout rewrite"],
        dearest_session(demo): ["compaction", "1 distillation", "cold start", "subagent", "db/schema.sql"],
        "why": ["tool results", "cache rebuilds", "pytest"],
        "floor": ["in the editor", "Built-in tools", "ctxtoll floor fix workflows"],
        "savings": ["floor fixes", "distill", "pytest", "foresight"],
        "now": ["62%", "cache warm for", "cache cold", "stops at $80.00", "is on"],
    }
    for view, phrases in wanted.items():
        text = show(page, view)
        assert [phrase for phrase in phrases if phrase not in text] == [], view
        assert not re.search(r"NaN|undefined|null|\[object|false", text), view
        assert page.evaluate("() => document.documentElement.scrollWidth") <= PHONE["width"], view


def test_real_sessions_show_the_terminals_figures(home, field, visit):
    home.env["CLAUDE_CONFIG_DIR"] = str(field)

    def amounts(*command):
        return set(re.findall(r"\$[\d,]+\.\d\d", home.run(*command, env={"COLUMNS": "200"}).stdout))

    with dashboard(home) as served:
        page = visit(served)
        assert amounts("usage", "model") <= set(show(page, "spend").split())
        show(page, "why")
        for by in "file", "command":
            shown = page.locator(".card", has_text=f"Dearest {by}s").locator(".amount:not(.muted)").all_inner_texts()
            assert shown == [dollars(row["cost_usd"]) for row in home.json("why", "--by", by)["rows"][:8]]
        assert dollars(home.json("floor")["cost_usd"]) in show(page, "floor")
        assert amounts("replay") <= set(show(page, "savings").split())
        show(page, "sessions")
        page.click("#more")
        assert amounts("usage", "session") <= set(re.split(r"\.?\s", page.inner_text("main")))
        rows = served.json("sessions")["rows"]
        for row in *rows[:2], *rows[-3:]:
            assert dollars(row["cost_usd"]) in show(page, f"sessions?id={row['key']}")


def test_numbers_are_written_as_in_the_terminal(demo, visit):
    random = Random(1)
    numbers = [0, 0.005, 0.0995, 0.125, 0.375, 1.005, 2.5, 999.5, 1250, 9950, 10_500, 999_500, 3_600_000, 2e12]
    numbers += [round(10 ** random.uniform(-4, 10), random.randrange(5)) for _ in range(2000)]
    cases = [(dollars, [None, *numbers, *(-number for number in numbers)]), (tokens, numbers), (duration, numbers)]
    cases += [(percent, [number for number in numbers if number < 9]), (size, [int(n) for n in numbers if n < 9e11])]
    page = visit(demo)
    for write, values in cases:
        script = f"async values => values.map((await import('./format.js')).{write.__name__})"
        assert page.evaluate(script, values) == list(map(write, values))


def test_filters_live_in_the_address_and_shape_the_export(demo, visit):
    page = visit(demo)
    show(page, "spend")
    page.get_by_role("link", name="billing-api").click()
    expect(page.locator("#project")).to_have_value("/home/demo/billing-api")
    page.select_option("#range", "30d")
    page.wait_for_url("**since=30d**")
    drawn(page)
    page.get_by_role("button", name="Token kind").click()
    page.reload()
    expected = demo.json("sessions?since=30d&project=billing-api")["totals"]["cost_usd"]
    assert dollars(expected) in drawn(page)
    assert "cache reads" in page.inner_text(".legend")
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").click()
    heading, *lines = (line.split(",") for line in download.value.path().read_text("utf-8").splitlines())
    assert heading == ["day", "spend", "token_kind", "cost_usd"]
    assert sum(float(line[3]) for line in lines if line[1] == "visible") == pytest.approx(expected)

    page.click("#tab-why")
    expect(page.locator(".card-head strong")).to_have_text(dollars(expected))
    page.select_option("#range", "chosen")
    page.get_by_label("First day").fill("2020-01-01")
    page.get_by_label("Last day").fill("2020-01-02")
    page.click("#apply")
    expect(page.locator("main")).to_contain_text("No requests in this selection")


def test_sessions_are_searched_sorted_and_opened_by_keyboard(demo, visit):
    page, rows = visit(demo), demo.json("sessions")["rows"]
    show(page, "sessions")
    page.focus("#sort-requests")
    for pick in max, min:
        page.keyboard.press("Enter")
        assert page.inner_text("tbody td:nth-child(4)") == str(pick(row["requests"] for row in rows))
    page.focus("#search")
    page.keyboard.type("SHOP rewrite")
    page.reload()
    drawn(page)
    assert page.locator("tbody a").all_inner_texts() == ["Checkout rewrite"]
    page.press("tbody a", "Enter")
    page.get_by_role("button", name="tool inputs").press("Enter")
    expect(page.locator(":focus")).to_have_attribute("aria-pressed", "true")
    assert "Edit" in page.inner_text("[aria-live]")


def test_a_click_on_a_band_lists_its_dearest_items(demo, visit):
    page = visit(demo)
    show(page, view := dearest_session(demo))
    bands = demo.json(view.replace("sessions?id", "session?session"))["timeline"]["bands"]
    at, point = [band["cause"] for band in bands].index("tool inputs"), 150
    middle = sum(band["tokens"][point] for band in bands[:at]) + bands[at]["tokens"][point] / 2
    script = (
        "(frame, [x, y]) => Object.entries({x, y}).map(([axis, n]) => frame.chart.scales[axis].getPixelForValue(n))"
    )
    x, y = page.locator(".chart").evaluate(script, [point + 1, middle])
    page.click("canvas", position={"x": x, "y": y})
    expect(page.locator("[aria-live] h2 + span")).to_have_text("tool inputs")
    listed = page.locator("[aria-live] .amount:not(.muted)").all_inner_texts()
    assert listed == [dollars(item["cost_usd"]) for item in bands[at]["dearest"]]


def test_the_treemap_gives_area_by_cost_and_goes_down_to_a_command_and_back(demo, visit):
    page, tree = visit(demo), demo.json("why")["tree"]
    show(page, "why")
    page.wait_for_selector(".tile")
    whole, *tiles = (one.bounding_box() for one in page.locator(".treemap, .treemap > .tile").all())
    for box, branch in zip(tiles[:5], tree, strict=False):
        share = branch["cost_usd"] / sum(one["cost_usd"] for one in tree)
        assert box["width"] * box["height"] / whole["width"] / whole["height"] == pytest.approx(share, abs=0.005)
    page.get_by_label(re.compile("^tool results:")).click(position={"x": 9, "y": 9})
    page.locator(".explorer button.bar", has_text="Bash").press("Enter")
    expect(page.get_by_label(re.compile("^pytest:"))).to_be_visible()
    page.go_back()
    expect(page.locator(".crumbs [aria-current]")).to_have_text("tool results")


def test_now_follows_the_machine_without_a_reload_and_says_when_the_server_is_gone(home, visit):
    with dashboard(home) as served:
        page = visit(served)
        for view in list(VIEWS)[1:]:
            assert "ctxtoll serve --demo" in show(page, view)
        assert "No session is open" in show(page, "now")
        home.session().add(prompt(at=ago(2)), response(write=123_000, at=ago(1)), title("Fresh work"))
        expect(page.locator("ul.live")).to_contain_text(
            re.compile("Fresh work.*123k.*cache warm for 4m"), timeout=30_000
        )
    expect(page.get_by_role("alert")).to_contain_text("ctxtoll serve --open", timeout=30_000)
    page.close()
    page.faults.clear()


def test_now_shows_budgets_and_guard_trips_as_the_terminal_does(home, visit):
    session = home.session(cwd="/code/shop").add(prompt(), response(write=900_000, at=ago(0)), title("<b>Runaway"))
    home.configure("[budget]\nday_usd = 0.5\nmonth_usd = 9000\nproject_usd = { shop = 1 }")
    for action in "asked", "refused", "refused", "told":
        record("guard", session.id, action=action, name="agents", value=31, limit=30)
    with dashboard(home) as served:
        text = show(visit(served, viewport=PHONE), "now")
    said = home.run("guard", "status", env={"COLUMNS": "200"}).stdout
    for phrase in "<b>Runaway: refused", "told 1 agent to report", "(limit 30)", "budget for shop", "of $9,000.00":
        assert phrase in text
        assert phrase in said


def test_every_view_warns_when_a_changed_format_makes_totals_short(home, visit):
    session = home.session().add(prompt(), response())
    with dashboard(home) as served:
        page = visit(served)
        assert page.inner_text("aside") == ""
        (strange := response())["message"]["usage"] = {"tokens_in": 5}
        session.add(strange)
        page.reload()
        for view in "spend", "why":
            show(page, view)
            assert "missing from 1 transcript line" in page.inner_text("aside")


def test_names_stay_text_and_odd_sessions_and_addresses_are_explained(home, visit):
    markup = "<img src=x onerror=alert(1)>"
    read = {"type": "tool_use", "id": "t1", "name": "Read", "input": {"file_path": f"/src/{markup}"}}
    result = {"type": "tool_result", "tool_use_id": "t1", "content": "text " * 9000}
    named = home.session(cwd=f"/home/{markup}", gitBranch=markup, version=markup).add(
        prompt(at=ago(9)),
        response(write=9000, content=[read], at=ago(8)),
        prompt([result], at=ago(7)),
        response(read=9000, write=15_000, at=ago(6)),
        title(f"{markup} \ud83d"),
    )
    unpriced = home.session(cwd="/home/other").add(prompt(), response(model="claude-next"))
    with dashboard(home) as served:
        page = visit(served)
        for view in "spend", "sessions", f"sessions?id={named.id}", "why", "floor", "now":
            assert markup in show(page, view), view
            assert not page.locator("main img").count()
        for view in "spend", "sessions", "why", "floor", "savings", f"sessions?id={unpriced.id}&":
            text = show(page, f"{view}{'' if '?' in view else '?'}project=other")
            assert not re.search(r"NaN|undefined|Infinity", text), view
        assert "No price for claude-next" in show(page, "spend?by=constructor&project=other")
        unpriced.path.unlink()
        assert "transcript is gone" in show(page, f"sessions?id={unpriced.id}")
        assert not page.faults
        assert "Cannot read 'soon' as a day" in show(page, "spend?since=soon")
        page.get_by_role("link", name="Clear the filters").click()
        expect(page.locator("main")).to_contain_text("By model")
        assert "No session has this id" in show(page, f"sessions?id={json.dumps(markup)}")
        page.faults.clear()
