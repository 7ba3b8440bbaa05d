"""Shortening one command's output. When that is worth doing to an old result is left to `distill`."""
