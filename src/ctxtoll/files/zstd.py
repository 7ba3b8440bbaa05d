"""The zstd module, wherever this Python has it. Hooks import this late: it takes a few milliseconds."""

import sys

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["zstd"]
