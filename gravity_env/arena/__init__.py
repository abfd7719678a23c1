"""Matches between agents, and the statistics, ratings and records that come of them."""
