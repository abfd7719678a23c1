"""The parts of a training config. Nothing here needs torch for a shipped algorithm."""
