# MaskablePPO learns single sets of Gaining Gravity from the raw planes, against `greedy`.
version: 2
game: gaining_gravity
options: {sets_to_win: 1}
observation: planes
total_timesteps: 5_000_000
hyperparameters: {learning_rate: {start: 4e-3, end: 0}, gae_lambda: 0.4}
