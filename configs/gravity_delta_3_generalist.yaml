# The shipped `generalist` for three-player Gravity Delta, trained on all 33 tracks. It expects two rival
# decisions in three to be `greedy`'s, and the third `lookahead`'s.
version: 2
game: gravity_delta
options: {players: 3, num_levels: 33}
algorithm: td
total_timesteps: 2_000_000
opponents: {greedy: 2, lookahead: 1}
network: {trunk: [128, 64]}
hyperparameters:
  learning_rate: {start: 3e-3, end: 0}
  batch_size: 512
  exploration: {start: 0.05, end: 0.02, until: 0.3}
evaluation: {games: 240, every: 2_000_000}
