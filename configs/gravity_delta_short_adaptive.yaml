# The shipped `adaptive` for the variant `short`.
# Its network is told each rival's kind, and the agent works those out as it plays.
version: 2
game: short
algorithm: td
total_timesteps: 8_000_000
opponents: self
network: {trunk: [256, 64]}
hyperparameters:
  kinds:
    greedy: greedy
    lookahead: lookahead
    random: random
    erring: {self: 4, greedy: 3, lookahead: 3}
    sound: {self: 8, greedy: 1, lookahead: 1}
  untrained_kinds:
    expert-like: {plays: {expert: 3, self: 1}, valued_as: strong}
    champion-like: {plays: {champion: 3, self: 1}, valued_as: strong}
    amateur: {plays: {expert: 2, greedy: 1, lookahead: 1, self: 1}, valued_as: erring}
  strong_share: 0.6
  learning_rate: {start: 2e-3, end: 0}
  n_steps: 16
  td_lambda: 0.2
  exploration: 0.02
  doubt: 0.002
  balance_noise: true
evaluation: {games: 60, every: 8_000_000}
