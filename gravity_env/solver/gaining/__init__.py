"""A small Gaining Gravity set as a zero-sum game on a graph of all its decisions."""
