# MaskablePPO on the game in pig.py. Run it from the repository's root.
game: examples.pig:Pig
opponents: hold_at_20
total_timesteps: 3_000_000
num_envs: 1024
hyperparameters: {gae_lambda: 0.6, ent_coef: 0.002, learning_rate: {start: 5e-3, end: 0}}
evaluation: {against: hold_at_20, games: 20_000, every: 1_000_000}
