# The shipped `master` for four-player Gravity Delta: `champion`'s network, taught further to expect
# strong rivals, and now and then `greedy`.
version: 2
game: gravity_delta
options: {players: 4}
algorithm: td
start_from: champion
total_timesteps: 1_000_000
opponents: {"champion:prune=true": 3, expert: 2, greedy: 1}
network: {trunk: [128, 64]}
num_envs: 256
hyperparameters:
  learning_rate: {start: 1e-3, end: 0}
  batch_size: 512
  td_lambda: 0.7
  exploration: 0.02
  prune: true
evaluation: {games: 60, every: 1_000_000}
