"""Command output cut to its two ends and the errors between them. Light enough for hooks to import."""

from ctxtoll.filter.alarms import alarm_lines


def excerpt(text: str, edge_lines: int = 5, error_lines: int = 20, line_chars: int = 300) -> str:
    """The first and last `edge_lines`, and from between them the first `error_lines` distinct lines that report errors.

    Every cut is marked. Text that would get no shorter comes back as it is.
    """
    *head, rest = text.rstrip("\n").split("\n", edge_lines)
    middle, *tail = rest.rsplit("\n", edge_lines)
    kept = [*head, *(_errors_between(middle, error_lines) if len(tail) == edge_lines else [middle]), *tail]
    shorter = "\n".join([clip(line, line_chars) for line in kept])
    return shorter if len(shorter) < len(text.rstrip("\n")) else text


def clip(line: str, chars: int) -> str:
    """Both ends of a long line."""
    if len(line) <= chars + 30:
        return line
    return f"{line[: chars - chars // 3]}[… {len(line) - chars} chars …]{line[len(line) - chars // 3 :]}"


def gap(lines: int, remark: str = "") -> str:
    return f"[… {lines} line{'s' * (lines != 1)}{remark}]"


def _errors_between(middle: str, limit: int) -> list[str]:
    kept: list[str] = []
    seen: set[str] = set()
    done = unshown = 0
    for start, end in alarm_lines(middle):
        if (line := middle[start:end]) in seen:
            continue
        if len(seen) == limit:
            unshown += 1
            continue
        seen.add(line)
        if start > done:
            kept.append(gap(middle.count("\n", done, start)))
        kept.append(line)
        done = end + 1
    if done <= len(middle):
        kept.append(gap(middle.count("\n", done) + 1, f", {unshown} with errors" if unshown else ""))
    return kept
