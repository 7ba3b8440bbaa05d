"""Wiring ctxtoll into the client, taking it out again, and checking it. What a feature then does is left to others."""
