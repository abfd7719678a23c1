# The shipped `generalist` for Gaining Gravity: from raw planes, on 100,000 shuffled layouts.
version: 2
game: gaining_gravity
options: {sets_to_win: 1, num_levels: 100_000}
observation: planes
total_timesteps: 16_000_000
num_envs: 1024
hyperparameters:
  learning_rate: {start: 4e-3, end: 0}
  batch_size: 1024
  gae_lambda: 0.4
evaluation: {games: 10_000, every: 4_000_000}
