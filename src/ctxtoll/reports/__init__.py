"""Answers about the user's history, as plain typed data. Drawing them is left to `terminal` and `web`."""
