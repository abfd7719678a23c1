version: 2
game: gravity_delta
options:
  players: 3
  track_length: 30
  max_rounds: 1000
algorithm: dqn
seed: 0
total_timesteps: 32
observation: board
opponents:
  greedy: 1.0
curriculum: []
league:
  size: 4
  snapshot_every:
  focus: 1.0
network:
  kind: mlp
  trunk:
    - 4
  head:
    - 32
    - 32
hyperparameters:
  learning_rate:
    start: 0.00241
    end: 0.0002
    until: 1.0
  n_steps: 4
  max_grad_norm: 10.0
  gamma: 0.956
  buffer_size: 64
  batch_size: 8
  gradient_steps: 8
  learning_starts: 8
  target_update_interval: 16
  exploration:
    start: 1.0
    end: 0.0435
    until: 0.2
reward_shaping: 0.0
evaluation:
  every: 32
  games: 2
  against: greedy
start_from:
num_envs: 4
threads: 1
device: cpu
