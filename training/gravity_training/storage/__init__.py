"""A run's state: taken from live objects, written to a file, and put back by `--resume`."""
