# AlphaZero teaches itself the miniature from the raw planes.
version: 2
game: miniature
algorithm: alphazero
observation: planes
opponents: self
total_timesteps: 3_000_000
network: {kind: mlp, trunk: [128, 128]}
hyperparameters: {play_simulations: 128}
evaluation: {games: 1000}
