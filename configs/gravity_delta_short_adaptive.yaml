# An agent for the variant `short` that reads the table: its network is told each rival's kind.
version: 2
game: short
algorithm: td
total_timesteps: 6_000_000
opponents: self
network: {trunk: [128, 64]}
hyperparameters:
  kinds:
    greedy: greedy
    lookahead: lookahead
    random: random
    erring: {self: 4, greedy: 3, lookahead: 3}
    sound: {self: 8, greedy: 1, lookahead: 1}
  learning_rate: {start: 2e-3, end: 0}
  td_lambda: 0.7
  exploration: 0.03
evaluation: {games: 600, every: 6_000_000}
