"""Which lines of any program's output report trouble. Light enough for hooks to import."""

# `str.find` for each word is about twenty times faster than one pattern for all, and needs no compiling.
ERROR_WORDS = (
    *("error", "fail", "fatal", "panic", "exception", "traceback", "assert", "abort", "crash", "critical", "denied"),
    *("refused", "cannot", "could not", "unable to", "not found", "no such", "not ok", "undefined", "timed out"),
    *("invalid", "unexpected", "rejected", "mismatch", "out of memory"),
    *("segmentation", "killed", "conflict", "err!", "✕", "✗", "✖", "✘", "❌"),
    # Compilers speak the user's language.
    *("fehler", "erreur", "errore", "erro:", "błąd", "ошибка", "错误", "錯誤", "失败", "失敗", "エラー", "오류"),
)
WARNING_WORDS = (
    *("warn", "deprecat", "⚠", "warnung", "avertissement", "предупреждение", "警告"),
    # How a failure is worded where it is not called one.
    *("expected", "wrong", "incorrect", "missing", "broken", "violat", "illegal", "overflow", "unresolved", "not run"),
)
_ENDINGS = frozenset(("", "s", "es", "ions", "ed", "ing", "ings", "ure", "ures", "ked", "ion"))
_NAME_MARKS = ("_", "/", "\\")


def alarm_lines(text: str, words: tuple[str, ...] = ERROR_WORDS) -> list[tuple[int, int]]:
    """Start and end of each line that uses one of the words, in order. `test_error` and `errors.go` are only names."""
    lowered = text.replace("İ", "I").lower()  # The one letter whose lower case is longer.
    find = lowered.find
    ends: dict[int, int] = {}
    for word in words:
        at = find(word)
        while at >= 0:
            after = at + len(word)
            if not word[-1].isalpha() or _stands_alone(lowered, at, after, text[at:after].isupper()):
                after = find("\n", after)
                if after < 0:
                    after = len(text)
                ends[lowered.rfind("\n", 0, at) + 1] = after
            at = find(word, after)
    return sorted(ends.items())


def _stands_alone(lowered: str, at: int, after: int, shouted: bool) -> bool:
    rest = lowered[after : after + 6]
    following = rest.lstrip("abcdefghijklmnopqrstuvwxyz")
    if rest[: len(rest) - len(following)] not in _ENDINGS:
        return False
    # Capitals make a state, such as CREATE_FAILED.
    return shouted or not (
        lowered[at - 1 : at] in _NAME_MARKS
        or following.startswith(_NAME_MARKS)
        or (following[:1] == "." and following[1:2].isalpha())
    )
