"""The benchmark; see `tests/bench/run --help`."""
