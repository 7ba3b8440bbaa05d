import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxtoll.filter.alarms import alarm_lines
from ctxtoll.filter.excerpt import excerpt


def test_keeps_both_ends_and_the_errors_between():
    lines = [f"step {number} is done" for number in range(100)]
    lines[40] = "TypeError: İİİ is no number"
    assert excerpt("\n".join(lines), 2).split("\n") == [
        *lines[:2],
        "[… 38 lines]",
        lines[40],
        "[… 57 lines]",
        *lines[-2:],
    ]


def test_says_how_many_errors_it_left_out():
    assert "[… 78 lines, 78 with errors]" in excerpt("".join(f"error: case {n}\n" for n in range(100)), 1)


def test_cuts_one_huge_line():
    assert len(excerpt("x" * 100_000)) < 400


@pytest.mark.parametrize(
    "line", ["--- FAIL: TestX", "npm ERR! 404", "thread 'a' panicked at", "1 failure.", "A_FAILED", "✕ adds"]
)
def test_trouble_is_recognised(line):
    assert alarm_lines(f"a\n{line}\nb") == [(2, 2 + len(line))]


@pytest.mark.parametrize("line", ["test_error PASSED", "src/errors.go", "class ErrorPage:", "failover is on"])
def test_a_name_is_no_trouble(line):
    assert alarm_lines(line) == []


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.sampled_from(["", "plain " * 9, "error one", "failed two"]), max_size=30), st.integers(0, 4))
def test_kept_and_marked_lines_add_up(lines, edge):
    text = "\n".join([*lines, "end"])
    shorter = excerpt(text, edge)
    gaps = [int(lines) for lines in re.findall(r"\[… (\d+) line", shorter)]
    assert len(shorter) <= len(text)
    assert shorter.count("\n") - len(gaps) + sum(gaps) == len(lines)
