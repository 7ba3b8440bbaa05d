"""Filler that looks like code, logs and talk, and is about as hard to parse and to compress."""

import base64
from functools import cache
from random import Random

NOUNS = ["order", "cart", "invoice", "user", "token", "session", "price", "stock", "queue", "report", "route", "cache"]
_VERBS = ["load", "save", "check", "merge", "render", "parse", "retry", "index", "close", "sync", "refund", "sort"]
_LINES = {
    "code": [
        "def {v}_{n}({m}, limit={i}):",
        '    """{V} the {n} of each {m}, newest first."""',
        '    {n} = {m}.{v}("{n}_{x}", timeout={i})',
        "    if not {n}.{m}_id:",
        '        raise ValueError(f"cannot {v} {{{n}!r}}")',
        '    return {{"{n}": {m}[{i}], "state": "{v}"}}',
        "",
    ],
    "log": [
        "tests/test_{n}.py::test_{v}_{m}_{i} PASSED",
        "INFO {n}.{m} {v} id={x} took {i} ms",
        "src/{n}/{m}.py:{i}: {v}_{n}({m})",
    ],
    "talk": [
        "I will {v} the {n} first, then look at how each {m} uses it.",
        "The {n} needs a {m} before it can {v} — that explains line {i}.",
        "Next, {v} `{n}_{m}` and run the tests again.",
    ],
}
_CORPUS_LINES = 6000


@cache
def _corpus(kind: str) -> str:
    random = Random(kind)

    def line() -> str:
        noun, other, verb = random.choice(NOUNS), random.choice(NOUNS), random.choice(_VERBS)
        number, digest = random.randrange(900), f"{random.getrandbits(32):08x}"
        return random.choice(_LINES[kind]).format(n=noun, m=other, v=verb, V=verb.title(), i=number, x=digest)

    return "\n".join(line() for _ in range(_CORPUS_LINES))


def filler(random: Random, kind: str, usual_chars: int) -> str:
    """Sizes have a long tail, as real ones do."""
    corpus = _corpus(kind)
    size = min(int(usual_chars * random.lognormvariate(0, 0.9)) + 20, 28_000 if kind == "log" else 60_000)
    start = corpus.find("\n", random.randrange(len(corpus) - size)) + 1
    return corpus[start : start + size]


def noise(random: Random, size: int) -> str:
    return base64.b64encode(random.randbytes(size)).decode()


def screenshot(random: Random, size: int) -> str:
    """Noise behind the header of a 1280 by 800 PNG."""
    header = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + (1280).to_bytes(4) + (800).to_bytes(4)
    return base64.b64encode(header + random.randbytes(size)).decode()
