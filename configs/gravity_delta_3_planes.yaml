# MaskablePPO learns three-player Gravity Delta from the raw planes, against `greedy`.
version: 2
game: gravity_delta
options: {players: 3}
observation: planes
total_timesteps: 6_000_000
hyperparameters: {learning_rate: {start: 4e-3, end: 0}, gae_lambda: 0.2, ent_coef: 0.01}
