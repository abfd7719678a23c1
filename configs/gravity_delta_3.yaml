# MaskablePPO against `greedy` in three-player Gravity Delta.
version: 2
game: gravity_delta
options:
  players: 3
total_timesteps: 2_000_000
