# MaskablePPO on the game in pig.py. Run it from the repository's root.
version: 2
game: examples.pig:Pig
opponents: hold_at_20
total_timesteps: 2_000_000
evaluation: {against: hold_at_20, games: 20_000, every: 1_000_000}
