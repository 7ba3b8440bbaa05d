"""Expected failures. The command line shows these without a traceback."""


class CtxtollError(Exception):
    """What happened, and in `hint` what to do next."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.hint = hint
