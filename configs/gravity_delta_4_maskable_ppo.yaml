# The shipped `maskable_ppo` for four-player Gravity Delta: `greedy` first, and then some self-play.
game: gravity_delta
options: {players: 4}
total_timesteps: 3_000_000
opponents: greedy
curriculum:
  - {after: 0.6, opponents: {greedy: 6, self: 1}}
league: {size: 1, snapshot_every: 300_000}
num_envs: 1024
hyperparameters: {n_steps: 16}
evaluation: {games: 6000, every: 600_000}
