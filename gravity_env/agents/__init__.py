"""The agent interface, the agents that are written once for all games, and agents by name."""
