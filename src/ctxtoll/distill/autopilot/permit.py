"""Whether a running session may be edited at all. Light enough for hooks to import."""

from ctxtoll.install.autopilot_health import PASSED, RUNNING, Health


def may_edit(client_version: str) -> bool:
    """The first sight of a client version starts its self-check in the background."""
    health = Health()
    if (verdict := health.verdict(client_version)) is None:
        import psutil

        from ctxtoll.install.launch import start_in_background

        # On Windows a launcher stands between a virtual environment's Python and the client.
        client = next(parent for parent in psutil.Process().parents() if not parent.name().lower().startswith("python"))
        health.set_verdict(client_version, RUNNING, executable=client.exe())
        start_in_background("selfcheck")
    return verdict == PASSED and not health.stood_down()
