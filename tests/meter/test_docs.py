import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from scripts.write_reference import TARGET, helps, reference

ROOT = TARGET.parent.parent
PAGES = [ROOT / "README.md", *sorted(TARGET.parent.glob("*.md"))]


def test_reference_is_current():
    assert TARGET.read_text(encoding="utf-8") == reference(), "run scripts/write_reference.py"


def test_every_help_has_an_example():
    assert [path for path, text in helps() if not re.search(r"Examples?:\s[^\0]*ctxtoll", text)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_settings_parse(page):
    text = page.read_text(encoding="utf-8")
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
    for block in re.findall(r"```toml\n(.*?)```", text, re.DOTALL):
        assert tomllib.loads(block)


def test_shell_completion(home):
    asked = {"_CTXTOLL_COMPLETE": "bash_complete", "COMP_WORDS": "ctxtoll usage mo", "COMP_CWORD": "2"}
    answer = subprocess.check_output([Path(sys.executable).with_name("ctxtoll")], env=home.env | asked, text=True)
    assert answer.split() == ["plain,monthly", "plain,model"]
