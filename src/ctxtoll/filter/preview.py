"""What the filter would do to an output, with nothing stored."""

from msgspec import Struct

from ctxtoll.filter.choice import LeftAlone
from ctxtoll.filter.limits import CLIENT_LIMIT_CHARS, CLIENT_PREVIEW_CHARS
from ctxtoll.filter.shorten import last_line, shorten
from ctxtoll.store.stash import ID_CHARS, hint

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ctxtoll.filter.rules import Rules


class Preview(Struct, frozen=True):
    """Either `rule` names the rule that shortened the text, or `left_alone` says why none did."""

    rule: str | None
    left_alone: str | None
    chars_before: int
    chars_sent_without: int
    chars_after: int
    text: str


def preview(command: str, output: str, rules: "Rules") -> Preview:
    huge = len(output) > CLIENT_LIMIT_CHARS
    sent_chars = CLIENT_PREVIEW_CHARS if huge else len(output)
    try:
        text, rule = shorten(command, output, rules, CLIENT_LIMIT_CHARS if huge else 0)
    except LeftAlone as reason:
        return Preview(None, str(reason), len(output), sent_chars, sent_chars, output)
    text += last_line(hint("x" * ID_CHARS))
    return Preview(rule, None, len(output), sent_chars, len(text), text)
