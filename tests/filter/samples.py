"""The captured outputs, and the facts in them, found without the filter's own patterns."""

import re
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).with_name("outputs")
PASSING_LOGS = sorted(path.stem for path in FOLDER.glob("*-pass.txt"))
FAILING_LOGS = sorted(
    [*(path.stem for path in FOLDER.glob("*-fail.txt")), "pytest-crash", "pytest-xdist-colour", "server-log"]
)
_FACT = re.compile(
    r"FAIL|ERROR|[Ee]rror(?:\[\w+\])?:|\berror  |[Ww]arning:| warning  |npm (?:error|warn)|panic(?:ked|:)|[✕×●✖]|^E  "
    r"|Expected|Received|left:|right:|want \d|is missing|--> |\*\*\*|File \"|\" [45]\d\d |^[A-Z]\d{3} |Aborted|^not ok"
    r"|\d+ (?:passed|failed)|^ok  |Finished|Successfully installed|^added |^Found \d|^# fail|^#  |/home/dev/shop/\S+:\d"
)


class Sample(NamedTuple):
    command: str
    status: int
    output: str

    @property
    def facts(self):
        plain = re.sub(r"\x1b\[[0-9;]*m", "", self.output)
        return [" ".join(line.split()) for line in plain.splitlines() if _FACT.search(line)]

    def lost_from(self, text):
        kept = [" ".join(line.split()) for line in text.splitlines()]
        facts = self.facts
        return [fact for fact in facts if kept.count(fact) < facts.count(fact)]


def sample(name):
    command, status, output = (FOLDER / f"{name}.txt").read_bytes().decode().split("\n", 2)
    return Sample(command.removeprefix("$ "), int(status.removeprefix("exit ")), output)


def stand_in(folder, name, output=None):
    """A script that prints a sample and exits as its program did, and the command that runs it."""
    found = sample(name)
    (folder / f"{name}.out").write_bytes((output or found.output).encode())
    (folder / f"{name}.sh").write_text(f"cat {name}.out\nexit {found.status}\n", encoding="utf-8")
    return f"sh {name}.sh"
