game: miniature
algorithm: a2c
observation: board
network: {trunk: [2]}
num_envs: 32
total_timesteps: 128
evaluation: {games: 2}
tune: {trials: 1, check_seeds: 1}
