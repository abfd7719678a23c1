# Four tracks over both games. docs/benchmarks.md has the protocol. The tasks, the
# budget and the seeds are fixed: a change to them is a new `protocol`, with new baselines.
protocol: 2
baselines: challenge
tasks:
  raw_sets:
    track: raw
    game: gaining_gravity
    options: {sets_to_win: 1}
    observation: planes
    requires_observation: true
    reference: champion
  raw_race:
    track: raw
    game: gravity_delta
    options: {players: 3}
    observation: planes
    requires_observation: true
  levels_sets:
    track: levels
    game: gaining_gravity
    options: {sets_to_win: 1, num_levels: 8}
    test_options: {num_levels: 1000, start_level: 1_000_000}
    observation: planes
    requires_observation: true
    reference: expert
  opponents_sets:
    track: opponents
    game: gaining_gravity
    options: {sets_to_win: 1}
    against: [lookahead, "champion:depth=1"]
    reference: champion
  opponents_race:
    track: opponents
    game: short
    against: [lookahead, expert]
    reference: champion
  self_play_sets:
    track: self-play
    game: miniature
    measure: exploitability
  self_play_race:
    track: self-play
    game: short
    measure: regret
algorithms:
  maskable_ppo:
    version: 2
    hyperparameters:
      learning_rate: {start: 0.0119, end: 1e-4}
      gae_lambda: 0.575
      ent_coef: 0.00113
      batch_size: 256
  maskable_ppo_cnn:  # the same algorithm with a plain network, on the tasks that have planes
    algorithm: maskable_ppo
    version: 2
    network: cnn
    hyperparameters:
      learning_rate: {start: 0.0104, end: 1e-4}
      gae_lambda: 0.985
      ent_coef: 0.00884
      batch_size: 1024
    skips: [opponents_sets, opponents_race, self_play_sets, self_play_race]
  ppo: {version: 2, hyperparameters: {n_steps: 8}}
  a2c: {version: 2}
  dqn:
    version: 2
    hyperparameters:
      learning_rate: {start: 0.0104, end: 2e-4}
      gamma: 0.996
      target_update_interval: 2048
      exploration: {start: 1, end: 0.139, until: 0.2}
  td:
    version: 2
    hyperparameters:
      learning_rate: {start: 0.0013, end: 2e-5}
      batch_size: 256
      td_lambda: 0.555
      n_steps: 4
  alphazero: {version: 3}  # untuned; the manual says why
  sb3_contrib:MaskablePPO:
    num_envs: 512
    hyperparameters:
      learning_rate: {start: 0.00332, end: 1e-4}
      gae_lambda: 0.401
      ent_coef: 0.00185
      batch_size: 512
      n_steps: 8
      n_epochs: 4
      gamma: 1.0
  random: {agent: random}
  greedy: {agent: greedy}
  lookahead: {agent: lookahead}
  expert: {agent: expert}
  mcts:simulations=100: {agent: "mcts:simulations=100", skips: [self_play_sets]}
seeds: 5
budget: {steps: 200_000}
evaluation: {points: 8, games: 360, final_games: 1800}
tracks:
  raw: Learning from a picture of the board alone, with no features made by hand
  levels: Playing boards that it never saw, after training on a few
  opponents: Playing stronger opponents than the one that it trained against
  self-play: Learning with no opponent but itself, and coming near to perfect play
