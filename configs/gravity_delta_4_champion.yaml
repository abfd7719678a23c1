# The shipped `champion` for four-player Gravity Delta. It expects each rival decision to be
# `greedy`'s or its own, with equal chances.
game: gravity_delta
options: {players: 4}
algorithm: td
total_timesteps: 600_000
opponents: [self, greedy]
num_envs: 128
hyperparameters: {batch_size: 256}
evaluation: {games: 400, every: 600_000}
