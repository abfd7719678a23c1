version: 1
tasks:
  duel:
    test_options: {}
    measure: win_rate
    game: miniature
    options: {}
    observation: features
    requires_observation: false
    opponents:
      greedy: 1.0
  mirror:
    test_options: {}
    measure: win_rate
    game: miniature
    options: {}
    observation: features
    requires_observation: false
    opponents:
      self: 1.0
algorithms:
  a2c:
    algorithm: a2c
    parameters: {}
    searches: false
    skips: []
    num_envs: 16
    observation: board
    network:
      trunk:
        - 2
  often:
    algorithm: a2c
    parameters: {}
    searches: false
    skips: []
    num_envs: 16
    observation: board
    network:
      trunk:
        - 2
    league:
      snapshot_every: 64
  td:
    algorithm: td
    parameters: {}
    searches: false
    skips: []
    num_envs: 4
    hyperparameters:
      n_steps: 32
    network:
      trunk:
        - 2
  own:
    algorithm: stored_own:learn
    parameters: {}
    searches: false
    skips: []
  greedy:
    parameters: {}
    agent: greedy
    searches: false
    skips: []
  cheat:
    algorithm: a2c
    parameters: {}
    searches: false
    skips:
      - mirror
    num_envs: 16
    observation: board
    network:
      trunk:
        - 2
    opponents: lookahead
seeds:
  - 0
budget:
  steps: 256
evaluation:
  points: 1
  games: 2
  final_games: 20
only: cheat
