version: 2
game: gravity_delta
options:
  players: 3
  track_length: 30
  max_rounds: 1000
algorithm: maskable_ppo
seed: 0
total_timesteps: 32
observation: board
wrappers:
  - stable_baselines3.common.vec_env:VecMonitor
  - stable_baselines3.common.vec_env:VecNormalize
opponents:
  self: 1.0
  greedy: 1.0
curriculum: []
league:
  size: 1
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
    start: 0.007
    end: 0.0001
    until: 1.0
  n_steps: 4
  max_grad_norm: 0.5
  gamma: 1.0
  gae_lambda: 0.5
  ent_coef: 0.005
  vf_coef: 0.5
  batch_size: 8
  n_epochs: 1
  clip_range: 0.2
reward_shaping: 0.0
callbacks:
  - stable_baselines3.common.callbacks:StopTrainingOnMaxEpisodes:
      max_episodes: 1000
evaluation:
  every: 32
  games: 2
  against: greedy
start_from:
num_envs: 4
threads: 1
device: cpu
