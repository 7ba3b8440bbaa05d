from ctxtoll.core.units import now_ms
from ctxtoll.live.statusline import status_line


def run(payload: object) -> str:
    return status_line(payload, now_ms())
