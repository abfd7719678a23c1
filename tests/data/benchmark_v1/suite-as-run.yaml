version: 1
tasks:
  miniature:
    game: miniature
    options: {}
    observation: features
    opponents:
      greedy: 1.0
algorithms:
  a2c:
    algorithm: a2c
    parameters: {}
    num_envs: 32
    observation: board
    network:
      trunk:
        - 2
seeds:
  - 0
budget:
  steps: 128
evaluation:
  points: 1
  games: 2
  final_games: 2
