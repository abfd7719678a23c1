# The shipped `champion` for the variant `short`. It expects each rival decision to be `greedy`'s,
# `lookahead`'s or its own, with equal chances.
game: short
algorithm: td
total_timesteps: 8_000_000
opponents: [greedy, lookahead, self]
network: {trunk: [128, 64]}
num_envs: 256
hyperparameters:
  learning_rate: {start: 2e-3, end: 1e-6}
  n_epochs: 2
  exploration: {start: 0.05, end: 0.02, until: 0.3}
  prune: true
evaluation: {games: 240, every: 8_000_000}
