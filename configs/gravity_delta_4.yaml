# MaskablePPO against `greedy` in four-player Gravity Delta.
version: 2
game: gravity_delta
options:
  players: 4
total_timesteps: 2_000_000
