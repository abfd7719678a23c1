"""Suites of training runs, their reports, and tuning."""
