# The five algorithms, and MaskablePPO once more with `board`, on three tasks. Each entry's settings
# are the winners of one `gravity tune` study, of 12 trials of 400,000 steps on gravity_delta_3.
tasks:
  gaining_gravity: {options: {sets_to_win: 1}}
  miniature:
  gravity_delta_3: {game: gravity_delta, options: {players: 3}}
algorithms:
  maskable_ppo:
    hyperparameters:
      learning_rate: {start: 0.00618, end: 2e-4}
      gae_lambda: 0.671
      ent_coef: 0.00202
      batch_size: 512
  ppo:
    hyperparameters:
      learning_rate: {start: 0.00948, end: 2e-4}
      gae_lambda: 0.429
      ent_coef: 0.00681
      batch_size: 256
  a2c:
    hyperparameters:
      learning_rate: {start: 0.00739, end: 2e-4}
      gae_lambda: 0.558
      ent_coef: 0.0278
      n_steps: 2
  dqn:
    hyperparameters:
      learning_rate: {start: 0.00241, end: 2e-4}
      gamma: 0.956
      target_update_interval: 8192
      exploration: {start: 1.0, end: 0.0435, until: 0.2}
  td:
    hyperparameters:
      learning_rate: {start: 0.00512, end: 2e-5}
      batch_size: 1024
      td_lambda: 0.749
      n_steps: 8
  maskable_ppo_board:
    algorithm: maskable_ppo
    observation: board
    hyperparameters:
      learning_rate: {start: 0.00317, end: 2e-4}
      gae_lambda: 0.444
      ent_coef: 0.000109
      batch_size: 256
seeds: 5
budget: {steps: 2_000_000}
evaluation: {points: 20}
