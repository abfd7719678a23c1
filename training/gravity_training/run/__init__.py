"""A run: its loop, its folder, its logs, and what resuming needs."""
