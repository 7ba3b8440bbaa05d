"""Which programs a shell command runs. Light enough for hooks to import, which a full Bash grammar is not."""

import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

# Groups: an operator, a redirection, a word. Nothing backtracks, so any text takes linear time.
_TOKEN = re.compile(
    r"""\#.*|\\\n|(\|[|&]?|&(?!>)|[;\n()])|([0-9&]?[<>]++(?!\()[&|]?)"""
    r"""|((?:[$<>]\((?:[^()]++|\([^()]*+\))*+\)?|[^ \t\r\n|&;()<>'"\\`]|'[^']*+'?|`[^`]*+`?"""
    r"""|"(?:[^"\\]++|\\.?)*+"?|\\.)++)"""
)
_HERE_DOCUMENT = r"""(?s)(?<!<)<<-?[ \t]*+['"\\]?([A-Za-z_]\w*+)['"]?([^\n]*+).*?(?:\n[ \t]*+\1(?!\w)|\Z)"""

_KEYWORDS = {"do", "done", "if", "then", "elif", "else", "fi", "while", "until", "esac", "!", "{", "}"}
# Programs that run another, each with its options that take a value.
_WRAPPERS = {
    **dict.fromkeys(("time", "nohup", "command", "exec", "builtin", "stdbuf", "bunx", "pnpx", "bundle exec"), ""),
    **dict.fromkeys(("poetry run", "pipenv run", "pdm run", "hatch run", "pipx run", "npm exec", "yarn exec"), ""),
    **dict.fromkeys(("pnpm exec", "pnpm dlx", "yarn dlx", "go tool"), ""),
    **dict.fromkeys(("uv run", "uvx"), "--with --python -p --project --directory --extra --group --package --from"),
    "sudo": "-u -g",
    "env": "-u -C",
    "nice": "-n",
    "timeout": "-s -k",
    "xargs": "-I -n -P -L -d",
    "npx": "-p --package",
}
# Programs whose first argument says what they do, each with its options that take a value before that.
_WITH_SUBCOMMANDS = {
    **dict.fromkeys(("go", "cargo", "pip", "uv", "poetry", "gh", "apt", "apt-get", "brew", "bun", "dotnet"), ""),
    **dict.fromkeys(("ctxtoll", "ruff", "bundle", "deno", "terraform", "mise", "conda", "helm", "composer"), ""),
    **dict.fromkeys(("npm", "pnpm", "yarn"), "--prefix -w --workspace -C --dir --filter -F --cwd"),
    **dict.fromkeys(("docker", "podman", "docker-compose", "docker compose"), "-f --file -p -H --context --profile"),
    "git": "-C -c --git-dir --work-tree",
    "kubectl": "-n --namespace --context --kubeconfig",
}
# These prepare or label the real work.
CHORES = {
    *("cd", "pushd", "popd", "export", "unset", "set", "source", ".", "echo", "printf", "sleep", "true", "false", ":"),
    *("for", "case", "[", "[[", "test", "read", "wait", "exit", "pwd", "mkdir", "trap", "local", "break", "continue"),
}


def program_of(command: str) -> str:
    """The program that does a command's work, such as `pytest` or `git diff`: the first that is not a chore.

    The name never holds an argument's text. It is empty if the command runs nothing.
    """
    first = ""
    for pipeline in pipelines(command):
        for name, *_ in pipeline:
            if name not in CHORES:
                return name
            first = first or name
    return first


def pipelines(command: str) -> "Iterator[list[list[str]]]":
    """Each pipeline's stages. A stage is a program's name and its arguments, without wrappers such as `sudo`."""
    if "<<" in command:
        command = re.sub(_HERE_DOCUMENT, r"\2", command)
    stages: list[list[str]] = []
    words: list[str] = []
    redirected = piped = False
    for operator, redirection, word in [*_TOKEN.findall(command), (";", "", "")]:
        if word and not redirected:
            words.append(word.strip("'\""))
        redirected = bool(redirection)
        if not operator:
            continue
        if stage := _stage(words):
            stages.append(stage)
        piped = operator in ("|", "|&") or (piped and not words and operator == "\n")
        if stages and not piped and operator not in "()":
            yield stages
            stages = []
        words = []


def _stage(words: list[str]) -> list[str]:
    at = 0
    while at < len(words):
        word = words[at]
        at += 1
        if word in _KEYWORDS or ("=" in word and word.partition("=")[0].isidentifier()) or _is_duration(word):
            continue
        name = word.replace("\\", "/").rpartition("/")[2].removesuffix(".exe").removesuffix(".cmd")
        if name.startswith(("python", "pip")):
            name = name.rstrip("0123456789.")
        if name in ("python", "py") and "-m" in words[at : at + 4]:
            at = words.index("-m", at) + 1
            continue
        while name in _WITH_SUBCOMMANDS or name in ("pipenv", "pdm", "hatch", "pipx"):
            after = _past_options(words, at, _WITH_SUBCOMMANDS.get(name, ""))
            if after >= len(words) or not words[after].replace("-", "").isalpha():
                break
            name, at = f"{name} {words[after]}", after + 1
        if name not in _WRAPPERS:
            return [name[:60] if word.count(" ") < 4 else "?", *words[at:]]
        at = _past_options(words, at, _WRAPPERS[name])
    return []


def _is_duration(word: str) -> bool:
    return word.rstrip("smh").replace(".", "").isdigit()


def _past_options(words: list[str], at: int, with_value: str) -> int:
    while at < len(words) and words[at].startswith(("-", "+")):
        at += 2 if words[at] in with_value.split() else 1
    return at
