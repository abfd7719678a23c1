version: 1
tasks:
  raw_sets:
    test_options: {}
    measure: win_rate
    game: gaining_gravity
    options:
      sets_to_win: 1
    observation: planes
    requires_observation: true
    opponents:
      greedy: 1.0
    reference: champion
    track: raw
  raw_race:
    test_options: {}
    measure: win_rate
    game: gravity_delta
    options:
      players: 3
    observation: planes
    requires_observation: true
    opponents:
      greedy: 1.0
    track: raw
  levels_sets:
    test_options:
      num_levels: 1000
      start_level: 1000000
    measure: win_rate
    game: gaining_gravity
    options:
      sets_to_win: 1
      num_levels: 8
    observation: planes
    requires_observation: true
    opponents:
      greedy: 1.0
    reference: expert
    track: levels
  opponents_sets:
    test_options: {}
    measure: win_rate
    game: gaining_gravity
    options:
      sets_to_win: 1
    observation: features
    requires_observation: false
    opponents:
      greedy: 1.0
    against:
      - lookahead
      - champion:depth=1
    reference: champion
    track: opponents
  opponents_race:
    test_options: {}
    measure: win_rate
    game: short
    options: {}
    observation: features
    requires_observation: false
    opponents:
      greedy: 1.0
    against:
      - lookahead
      - expert
    reference: champion
    track: opponents
  self_play_sets:
    test_options: {}
    measure: exploitability
    game: miniature
    options: {}
    observation: features
    requires_observation: false
    opponents:
      self: 1.0
    against: equilibrium
    track: self-play
  self_play_race:
    test_options: {}
    measure: regret
    game: short
    options: {}
    observation: features
    requires_observation: false
    opponents:
      self: 1.0
    against: equilibrium
    track: self-play
algorithms:
  maskable_ppo:
    algorithm: maskable_ppo
    parameters: {}
    searches: false
    skips: []
    version: 2
    hyperparameters:
      learning_rate:
        start: 0.0119
        end: 0.0001
      gae_lambda: 0.575
      ent_coef: 0.00113
      batch_size: 256
  greedy:
    parameters: {}
    agent: greedy
    searches: false
    skips: []
seeds:
  - 0
  - 1
budget:
  steps: 200000
evaluation:
  points: 4
  games: 180
  final_games: 1800
protocol: 1
baselines: challenge
