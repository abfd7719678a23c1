# MaskablePPO learns three-player Gravity Delta from the raw planes, against `greedy`.
version: 2
game: gravity_delta
options: {players: 3}
observation: planes
total_timesteps: 5_000_000
