# AlphaZero teaches itself the miniature from the raw planes.
version: 2
game: miniature
algorithm: alphazero
observation: planes
opponents: self
total_timesteps: 7_000_000
network: {kind: mlp, trunk: [128, 128]}
evaluation: {games: 1000}
