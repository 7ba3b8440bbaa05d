"""Which rules apply to a command's output, or that it must be left alone. Light enough for hooks to import."""

from ctxtoll.filter.shell import CHORES, pipelines

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ctxtoll.filter.rules import Rules

# What these print is a file, or a part of some output that the model has already chosen.
_READERS = {
    *("cat", "bat", "nl", "tac", "less", "more", "head", "tail", "sed", "awk", "cut", "jq", "yq", "xxd", "od"),
    *("hexdump", "strings", "zcat", "diff", "base64", "curl", "git show", "git blame", "git cat-file", "gh api"),
    "ctxtoll recall",
}
_SELECTORS = {"grep", "egrep", "rg", "wc", "uniq", "sort"}
_MACHINE_FLAGS = ("--json", "--porcelain", "-print0", "--null", "--numstat", "--csv", "-json")
_FORMAT_FLAGS = ("-o", "-f", "--output", "--format", "--output-format", "--message-format", "--reporter")


class LeftAlone(Exception):
    """Says why the output stays as it is."""


def programs_behind(command: str) -> set[str]:
    """The programs whose output this is."""
    programs = set()
    for pipeline in pipelines(command):
        for position, (program, *arguments) in enumerate(pipeline):
            name = program.lower()
            if name in CHORES or (position and name == "tee") or _prints_no_file(name, arguments):
                continue
            if name in _READERS or (position and name in _SELECTORS) or _hands_on_a_reader(name, arguments):
                raise LeftAlone("the command shows a file or selects its own output")
            if "--diff" in arguments:
                raise LeftAlone("the command asks for a diff")
            if _asks_for_data(arguments):
                raise LeftAlone("it is machine-readable")
            programs.add(name)
    return programs


def rules_for(programs: set[str], rules: "Rules") -> "Rules":
    return {name: rule for name, rule in rules.items() if not programs.isdisjoint(rule.get("programs", ()))}


def rules_showing_in(text: str, rules: "Rules") -> "Rules":
    """Scripts and task runners hide a program's name, but its output gives it away."""
    text = f"\n{text}"
    return {name: rule for name, rule in rules.items() if any(sign in text for sign in rule.get("signs", ()))}


def is_document(text: str) -> bool:
    """JSON, JSON Lines, XML or binary."""
    text = text.strip()
    if text[:1] + text[-1:] == "[]":
        return text[1:80].lstrip()[:1] in '[{"' or text[1:80].partition(",")[0].strip().isdigit()
    return text[:1] + text[-1:] in ("{}", "<>") or "\0" in text


def is_table(text: str) -> bool:
    """CSV or TSV: a dozen lines with the same number of separators. A log's time has one comma, and prose spaces."""
    *lines, _ = text[:20_000].split("\n", 12)
    return any(
        len(counts := {line.count(separator) for line in lines}) == 1
        and counts.pop() > (separator == "," and " " in lines[0])
        and f"{separator} " not in lines[0]
        for separator in ",\t"
    )


def _prints_no_file(name: str, arguments: list[str]) -> bool:
    return (name == "cat" and not arguments) or (name == "sed" and any(word.startswith("-i") for word in arguments))


def _hands_on_a_reader(name: str, arguments: list[str]) -> bool:
    """As in `ssh host cat file`, `bash -c "make | tail"` or `find -exec cat`."""
    remote = name in ("ssh", "bash", "sh", "zsh", "eval", "find") or name.endswith((" exec", "docker run"))
    return remote and not (_READERS | _SELECTORS).isdisjoint(" ".join(arguments).replace("|", " ").split())


def _asks_for_data(arguments: list[str]) -> bool:
    words = " ".join(arguments).replace("=", " ").split()
    return any(
        word in _MACHINE_FLAGS or (before in _FORMAT_FLAGS and word.startswith(("json", "yaml", "csv", "xml")))
        for before, word in zip(["", *words], words, strict=False)
    )
