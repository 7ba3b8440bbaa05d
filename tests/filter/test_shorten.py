import json
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ctxtoll.filter.limits import CLIENT_LIMIT_CHARS, CLIENT_PREVIEW_CHARS
from ctxtoll.filter.preview import preview
from ctxtoll.filter.rules import load_rules
from ctxtoll.filter.shorten import LAST_LINE_CHARS, shorten
from tests.filter.samples import FAILING_LOGS, PASSING_LOGS, sample

STEPS = "".join(f"step {number} of the import took {number * 7} ms\n" for number in range(100))
PROSE = "".join(f"{a} {b} {c}\n" for a in "abcdefghijklmnop" for b in ("red", "green") for c in "qrstuvwxyz" * 40)


def filtered(command, output):
    return preview(command, output, load_rules())


def filtered_sample(name):
    return filtered(sample(name).command, sample(name).output)


@pytest.mark.parametrize("name", PASSING_LOGS + FAILING_LOGS)
@pytest.mark.parametrize("behind_a_script", [False, True])
def test_no_failure_location_or_summary_is_lost(name, behind_a_script):
    found = sample(name)
    result = filtered("./check.sh" if behind_a_script else found.command, found.output)
    assert found.facts
    assert found.lost_from(re.sub(r"\x1b\[[0-9;]*m", "", result.text)) == []


@pytest.mark.parametrize("name", PASSING_LOGS)
def test_a_passing_log_shrinks_to_a_tenth(name):
    result = filtered_sample(name)
    # The list of what pip installed is its summary, and by itself more than a tenth of this log.
    assert result.chars_after <= (0.16 if name == "pip-pass" else 0.1) * result.chars_before


@pytest.mark.parametrize("name", ["pytest-fail", "jest-fail", "go-test-fail", "cargo-test-fail", "make-fail"])
def test_line_ends_and_a_task_runner_make_no_difference(name):
    expected = filtered_sample(name)
    assert expected.rule
    assert filtered("make check", sample(name).output.replace("\n", "\r\n")).text == expected.text


@pytest.mark.parametrize("name", ["pytest-fail", "go-test-fail", "cargo-test-fail", "vitest-fail"])
def test_failures_in_the_middle_of_a_huge_output_stay(name):
    result = filtered("./check.sh", PROSE + sample(name).output + PROSE + "the very end")
    assert sample(name).lost_from(result.text) == []
    assert "the very end" in result.text
    assert result.chars_after < 9000


def test_a_huge_output_without_trouble_costs_no_more_than_the_preview():
    assert filtered("./run", PROSE).chars_after < CLIENT_PREVIEW_CHARS


def test_too_many_failures_are_counted_and_errors_come_before_warnings():
    output = "".join(f"a.c:{n}: warning: unused\n" for n in range(5000)).replace(":2500: warning", ":2500: error")
    text = filtered("make", output).text
    assert "a.c:2500: error" in text
    assert len(text) < CLIENT_LIMIT_CHARS
    assert sum(map(int, re.findall(r"(\d+) of them important", text))) + text.count("a.c:") == 5000


def test_an_error_inside_one_huge_line_stays():
    assert "Error: disk full" in filtered("./run", "ab " * 20_000 + "Error: disk full " + "cd " * 20_000).text


def test_a_go_test_that_never_ended_keeps_its_name_and_log():
    passed = sample("go-test-pass").output
    cut = passed[: passed.index("--- PASS", 5000)]
    assert "".join(cut.splitlines(keepends=True)[-2:]) in filtered("go test -v", cut + passed).text


def test_status_keeps_every_file_and_its_kind_of_change():
    text = filtered_sample("git-status").text
    changes = re.findall(r"^\t(?:(\w)[\w ]+: +)?(.+)", sample("git-status").output, re.MULTILINE)
    assert len(changes) > 100
    assert all(f"{kind.upper()} {path}\n".lstrip() in text for kind, path in changes)


def test_a_huge_diff_names_every_file():
    diff = "".join(sample("git-diff-lock").output.replace("package", f"file{n}") for n in range(19))
    text = filtered("git diff", diff).text
    assert all(f"b/file{n}-lock.json" in text for n in range(19))


def test_log_keeps_every_commit_and_message():
    text = filtered_sample("git-log").text
    assert all(part in text for part in re.findall(r"(?<=commit )\w{12}|(?<=\n    ).+", sample("git-log").output))


@pytest.mark.parametrize("name", ["grep", "find"])
def test_a_grouped_listing_can_be_put_together_again(name):
    lines, start = [], ""
    for line in filtered_sample(name).text.split("\n")[:-1]:
        if line.startswith(" "):
            lines.append(start + line[1:])
        else:
            start = line
    assert lines == sample(name).output.splitlines()


@pytest.mark.parametrize("name", ["ls", "ps"])
def test_a_table_keeps_every_row(name):
    text = filtered_sample(name).text
    assert len(text) < 0.7 * len(sample(name).output)
    assert all(line.split()[-1] in text for line in sample(name).output.splitlines())


def test_redrawn_progress_leaves_its_last_state_and_any_trouble():
    output = sample("clone-progress").output.replace("Receiving objects:  50%", "error: early EOF\r", 1)
    text = filtered("git clone x", output).text
    assert text.count("Receiving objects") == 1
    assert "error: early EOF" in text


def test_near_identical_lines_fold_but_a_changed_state_shows():
    output = "".join(f"job {n} ended with code {7 if n == 40 else 0}\n" for n in range(100))
    assert filtered("./run", output).text.split("\n")[:-1] == [
        "job 0 ended with code 0",
        "[… 39 lines alike]",
        "job 40 ended with code 7",
        "[… 58 lines alike]",
        "job 99 ended with code 0",
    ]


def test_errors_fold_only_when_nothing_but_the_time_differs():
    again = "".join(f"10:00:{n:02} ERROR the database is down\n" for n in range(60))
    distinct = "".join(f"10:01:00 ERROR order {n} is lost\n" for n in range(20))
    text = filtered("docker logs db", again + distinct).text
    assert text.count("is down") == 2
    assert distinct in text


@pytest.mark.parametrize(
    "command",
    [
        "cat import.log",
        "cd logs && sed -n 1,200p import.log",
        "./run 2>&1 | head -200",
        "./run | grep step",
        "./run; tail -n 100 import.log",
        "docker exec app cat /var/log/x",
        "bash -c './run | tail -100'",
        "git show HEAD:import.log",
        "ctxtoll recall 0123456789abcdef",
        "/opt/bin/python3 -m ctxtoll recall 0123456789abcdef",
        "./run --format=json",
        "black --diff .",
    ],
)
def test_what_the_model_asked_to_see_is_left_alone(command):
    assert filtered(command, STEPS).text == STEPS


@pytest.mark.parametrize("command", ["./run", "./run 2>&1 | tee log", "cat > a.py <<'E'\nx | head\nE\npython a.py"])
def test_other_commands_are_filtered(command):
    assert filtered(command, STEPS).rule == "general"


@pytest.mark.parametrize(
    "output",
    [
        STEPS[:900],
        PROSE[:5000].replace("\n", " ") + "\n" + STEPS[:500],
        json.dumps([{"id": n, "name": "x"} for n in range(200)], indent=1),
        "".join(json.dumps({"id": n, "state": "ok"}) + "\n" for n in range(200)),
        "Result:\n" + json.dumps({f"key {n}": f"value {n}" for n in range(200)}, indent=1),
        "id,name,size\n" + "".join(f"{n},item {n},3\n" for n in range(200)),
        "".join(f"{n}\titem {n}\n" for n in range(200)),
        "".join(f"{n}\n" for n in range(2000)),
        sample("git-diff-lock").output,
    ],
    ids=["short", "little to gain", "json", "json lines", "json after text", "csv", "tsv", "numbers", "diff"],
)
def test_short_and_machine_readable_output_is_left_alone(output):
    assert filtered("./run", output).text == output


_PIECES = [*STEPS.splitlines(keepends=True)[:9], "\n", "\r", "\x1b[", "\x1b[31m", "\ud800", "İ", "=== RUN   T\n", "\b"]


@settings(derandomize=True, max_examples=80, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(st.sampled_from(_PIECES), st.integers(1, 40)), max_size=20),
    st.sampled_from(["x", "go test", "pytest", "grep x", "ls; make", "git log", "ps"]),
)
def test_whatever_surrounds_an_error_it_stays_and_nothing_grows(pieces, command):
    noise = "".join(piece * times for piece, times in pieces)
    output = f"{noise}\nfatal: cannot lock a.db\n{noise}"
    text = filtered(command, output).text
    assert "fatal: cannot lock a.db" in text
    assert len(text) <= len(output)


@pytest.mark.parametrize("cases", [300, 9000])
@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("case {0} ..... OK", "case {0} ..... NG"),
        ("[ + ] check_{0} took {0} ms", "[ ? ] check_{0} took {0} ms"),
        ("job {0} ended with code 0", "job {0} ended with code 3"),
        ("job {0} ended with code 0", "job {0} ended with code {0}"),
        ("Übersetze teil{0}.c", "teil{0}.c, Zeile 3: Fehler"),
    ],
)
def test_an_unknown_runner_keeps_every_failure_however_it_is_worded(good, bad, cases):
    failing = {*range(17, cases, cases // 20), *range(150, 160)}
    result = filtered("./check", "".join((bad if n in failing else good).format(n) + "\n" for n in range(cases)))
    assert result.rule
    assert {bad.format(n) for n in failing} <= set(result.text.split("\n"))


def test_backspaces_rub_out_only_what_they_cover():
    assert "\nlinking shop: NG\n" in filtered("./run", f"{STEPS}linking shop: |\b/\b--\b\bNG\n{STEPS}").text


def test_output_of_too_many_lines_is_not_looked_at():
    assert "1,000,000 lines" in filtered("./run", "\n" * 10**7 + "error").left_alone


def test_a_servers_routine_requests_fold_though_they_are_of_several_kinds():
    assert filtered_sample("server-log").chars_after < 0.2 * len(sample("server-log").output)


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("cmake-pass", "[ 50%] Building C object a.c.ob.c:3:1: error: expected a type"),
        ("make-pass", "gcc -O2 -c b.c failed with status 1"),
        ("cargo-build-pass", "    Checking schema v2 ... failed"),
        ("jest-pass", "PASS 10, FAIL 2"),
    ],
)
def test_a_failure_on_a_line_that_begins_like_routine_stays(name, line):
    assert line in filtered(sample(name).command, f"{sample(name).output}{line}\n{sample(name).output}").text


@pytest.mark.parametrize("name", ["go-test-fail", "eslint-fail", "ruff-fail"])
@pytest.mark.parametrize("limit", [5000, CLIENT_LIMIT_CHARS])
def test_more_failures_than_fit_fill_the_limit(name, limit):
    text, _ = shorten(sample(name).command, sample(name).output * 60, load_rules(), limit)
    assert 0.6 * limit < len(text) <= limit - LAST_LINE_CHARS
