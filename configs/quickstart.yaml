# MaskablePPO learns to beat `greedy` at single sets of Gaining Gravity.
version: 2
game: gaining_gravity
options:
  sets_to_win: 1
total_timesteps: 1_000_000
