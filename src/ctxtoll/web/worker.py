"""A process that answers the page's requests, one at a time, until the server closes its input.

It has no threads, so a report may fork to use every core. A job is one line of JSON. Its answer is a line with the
HTTP status and the length of the body, and then the body.
"""

import os
import signal
import sys
import traceback
from contextlib import suppress

import msgspec

from ctxtoll.core.errors import CtxtollError
from ctxtoll.sources.rows import encode
from ctxtoll.web.answers import ANSWERS, Asked
from ctxtoll.web.source import Job


def _warn(text: str) -> None:
    print(text, file=sys.stderr)


def _answer(job: Job) -> tuple[int, bytes]:
    try:
        asked = msgspec.convert(job.arguments, Asked, strict=False)
        report = job.source.use_history(lambda history: ANSWERS[job.name](history, asked, job.source), _warn)
        return 200, report.encode() if isinstance(report, str) else encode(msgspec.to_builtins(report))
    except msgspec.ValidationError as error:
        status, message, hint = 400, f"Cannot read the request: {error}.", "Reload the page."
    except CtxtollError as error:
        status, message, hint = 400, str(error), error.hint
    except Exception as error:  # The page must hear of it, and the next job may well work.
        traceback.print_exc()
        status, message, hint = 500, f"ctxtoll failed: {error!r}.", "Run `ctxtoll doctor`, and please report this."
    return status, encode({"message": message, "hint": hint})


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it without a word. Every job is safe to cut short.
    with suppress(BrokenPipeError):
        for line in sys.stdin.buffer:
            status, body = _answer(msgspec.json.decode(line, type=Job))
            sys.stdout.buffer.write(b"%d %d\n%b" % (status, len(body), body))
            sys.stdout.buffer.flush()
    os._exit(0)  # Or Python would flush a broken pipe once more, and complain.
