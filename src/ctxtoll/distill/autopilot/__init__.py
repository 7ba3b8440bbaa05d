"""Shrinking a session while it runs. The rules, the stash and the policy are those of `distill` and `replay`."""
