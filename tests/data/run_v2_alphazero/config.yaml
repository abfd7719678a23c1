version: 2
game: gravity_delta
options:
  players: 3
  track_length: 5
  max_rounds: 1000
algorithm: alphazero
seed: 0
total_timesteps: 32
observation: planes
opponents:
  greedy: 1.0
curriculum: []
league:
  size: 4
  snapshot_every: 200000
  focus: 1.0
network:
  kind: cnn
  trunk:
    - 2
  head:
    - 4
hyperparameters:
  learning_rate:
    start: 0.003
    end: 2e-05
    until: 1.0
  n_steps: 4
  max_grad_norm: 1.0
  simulations: 2
  play_simulations: 2
  afterstate_weight: 16.0
  buffer_size: 8
  batch_size: 4
  gradient_steps: 1
  vf_coef: 8.0
reward_shaping: 0.0
evaluation:
  every: 32
  games: 2
  against: greedy
start_from:
num_envs: 4
threads: 1
device: cpu
