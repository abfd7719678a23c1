# The shipped `master` for the variant `short`: `champion`'s network, taught further to expect
# strong rivals, and now and then `greedy`.
version: 2
game: short
algorithm: td
start_from: champion
total_timesteps: 2_000_000
opponents: {champion: 3, expert: 2, greedy: 1}
network: {trunk: [128, 64]}
hyperparameters:
  learning_rate: {start: 2e-3, end: 0}
  batch_size: 512
  td_lambda: 0.7
  exploration: 0.02
evaluation: {games: 60, every: 2_000_000}
