# The shipped `champion` for three-player Gravity Delta. It expects each rival decision to be
# `greedy`'s or its own, with equal chances.
game: gravity_delta
options: {players: 3}
algorithm: td
total_timesteps: 2_000_000
opponents: [self, greedy]
num_envs: 256
evaluation: {games: 3000, every: 1_000_000}
