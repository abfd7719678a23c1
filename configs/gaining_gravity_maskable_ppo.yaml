# The shipped `maskable_ppo` for Gaining Gravity: self-play, with `greedy` in the league.
game: gaining_gravity
options: {sets_to_win: 1}
total_timesteps: 3_000_000
opponents: {self: 2, greedy: 1}
league: {size: 3, snapshot_every: 300_000}
num_envs: 2048 # many slots, so that each snapshot is asked in large batches
hyperparameters: {n_steps: 8}
evaluation: {games: 10_000, every: 500_000}
