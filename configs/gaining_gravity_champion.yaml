# The shipped `champion` for Gaining Gravity. It expects three rival turns in four to be `greedy`'s,
# and the fourth its own. In play it searches the rival's next turn too.
game: gaining_gravity
options: {sets_to_win: 1}
algorithm: td
total_timesteps: 36_000_000
opponents: {greedy: 3, self: 1}
network: {trunk: [256, 64, 64]}
hyperparameters:
  learning_rate: {start: 1.5e-3, end: 1e-6}
  batch_size: 1024
  td_lambda: 0.3
  exploration: {start: 0.1, end: 0.02, until: 0.2}
  play_depth: 2
evaluation: {games: 600, every: 36_000_000}
