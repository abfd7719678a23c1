# The shipped `master` for Gaining Gravity: `champion`'s network, taught further by self-play alone.
version: 2
game: gaining_gravity
options: {sets_to_win: 1}
algorithm: td
start_from: champion
total_timesteps: 50_000_000
opponents: self
network: {trunk: [256, 64, 64]}
hyperparameters:
  learning_rate: {start: 1.2e-3, end: 0}
  batch_size: 2048
  n_steps: 32
  td_lambda: 0.2
  exploration: 0.04
  play_depth: 2
evaluation: {games: 100, every: 50_000_000}
