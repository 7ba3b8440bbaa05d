"""Sizes that decide whether an output is looked at. The hook's quickest path imports only this."""

SHORTEST_CHARS = 1000
LONGEST_CHARS = 32_000_000
MOST_LINES = 1_000_000  # Each takes a few microseconds, while the session waits.
# Past its limit the client saves a successful command's output, and sends only the path and the beginning.
CLIENT_LIMIT_CHARS = 30_000
CLIENT_PREVIEW_CHARS = 2240
