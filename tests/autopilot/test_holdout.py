import random

import pytest

from ctxtoll.files import journal
from ctxtoll.reports.holdout import compare
from tests.support.home import prompt, response


def trial_session(home, held_out, read_tokens, failures):
    session = home.session().add(prompt())
    for number in range(4):
        use = {"type": "tool_use", "id": f"{session.id}-{number}", "name": "Read", "input": {"file_path": "/a.py"}}
        if held_out:
            use["input"] = {"file_path": f"/{number}.py"}
        result = {"type": "tool_result", "tool_use_id": use["id"], "content": "x", "is_error": number < failures}
        session.add(response(input=0, output=0, read=read_tokens, content=[use]), prompt([result]))
    journal.record("holdout", session.id, held_out=held_out)
    return session


def test_the_groups_are_compared_and_other_sessions_left_out(home):
    for number in range(5):
        journal.record("recall", trial_session(home, False, 100_000 + 5000 * number, failures=0).id)
        trial_session(home, True, 200_000 + 5000 * number, failures=1)
    home.session().add(response(read=900_000))
    rows = {row["key"]: row for row in home.json("autopilot")["rows"]}
    values = {key: (row["autopilot"]["value"], row["holdout"]["value"]) for key, row in rows.items()}
    assert values == {
        "cost_usd_per_request": pytest.approx((0.022, 0.042)),
        "recalls_per_100_calls": pytest.approx((25, 0)),
        "repeated_reads_per_100_calls": pytest.approx((75, 0)),
        "failures_per_100_calls": pytest.approx((0, 25)),
    }
    cost = rows["cost_usd_per_request"]["difference"]
    assert cost["low"] < -0.02 < cost["high"] < 0
    shown = " ".join(home.run("autopilot").stdout.split())
    assert "5 sessions with it, 5 left alone" in shown
    assert "Cents per request 2.2 4.2 -2.0 2.0 to 2.4 4.0 to 4.4 -2.3 to -1.7" in shown
    assert not home.json("autopilot", "--project", "elsewhere")["rows"]


def test_a_few_sessions_get_no_interval_and_none_gets_advice(home):
    assert "holdout = 0.3" in home.run("autopilot").stderr
    trial_session(home, True, 1000, failures=0)
    assert "Too few sessions" in home.run("autopilot").stdout


def test_the_interval_covers_no_difference_about_95_times_in_100():
    draw = random.Random(1)

    def group():
        sizes = [draw.lognormvariate(4, 1) for _ in range(20)]
        return [(size * draw.uniform(0.5, 1.5), size) for size in sizes]

    differences = [compare("cost", group(), group()).difference for _ in range(500)]
    assert 0.92 < sum(each.low < 0 < each.high for each in differences) / 500 < 0.99
