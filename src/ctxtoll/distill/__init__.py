"""Shrinking a session, and deciding when to."""
