import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxtoll.filter.shell import pipelines, program_of


@pytest.mark.parametrize(
    ("command", "program"),
    [
        ("pytest -v", "pytest"),
        ("cd 'my app' && CI=1 timeout -k 5 60 .venv/bin/python3.12 -m pytest -q 2>&1 | tail", "pytest"),
        ("uv run --with x pytest", "pytest"),
        ("git -C /srv/app --no-pager diff main", "git diff"),
        ("docker compose -f dev.yml logs web", "docker compose logs"),
        ("sudo -u app npx -y jest", "jest"),
        ('echo "a; b | c"; grep -r x .', "grep"),
        ("d=$(go list -f '{{.Dir}}' $(pwd) | head -1)/x; ls $d", "ls"),
        ("for f in *.py; do\n  wc -l $f\ndone", "wc"),
        ("# it's a comment\nmake \\\n all", "make"),
        ("echo <<'EOF'\nit's | not run\nEOF\ncargo +nightly test", "cargo test"),
        ("> log 2>&1 npm run build", "npm run"),
        ('"C:\\Program Files\\Git\\git.exe" status', "git status"),
        ("echo '{}' | jq .", "jq"),
        ("7z x a.zip", "7z"),
        ("cd /tmp", "cd"),
        ("make 'unclosed", "make"),
        ("", ""),
    ],
)
def test_names_the_program_that_does_the_work(command, program):
    assert program_of(command) == program


def test_pipes_join_stages_and_lists_part_them():
    found = list(pipelines("(cd a && make -j2 2>&1) |\n tee log || diff <(ls a) b &"))
    assert found == [[["cd", "a"]], [["make", "-j2"], ["tee", "log"]], [["diff", "<(ls a)", "b"]]]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text("ab -|&;()<>'\"\\`$#\n=1", max_size=40))
def test_any_text_parses(command):
    assert all(stages and all(stages) for stages in pipelines(command))
