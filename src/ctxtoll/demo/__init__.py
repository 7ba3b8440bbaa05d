"""Generated histories, for `--demo` and the benchmarks. One seed always gives the same sessions."""
