"""The searches that are written once for all games: Gumbel, MCTS, and over afterstates."""
