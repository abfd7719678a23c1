version: 1
game: gaining_gravity
options:
  layout:
    - '...P...'
    - .2.2.2.
    - 1.1.1.1
    - .1.1.1.
    - '.......'
  piece_weight: 1
  counterweight: 7
  sideways: false
  split_dice: false
  carry: true
  sets_to_win: 1
  max_turns: 1000
algorithm: maskable_ppo
seed: 0
total_timesteps: 32
observation: features
opponents:
  self: 1.0
  greedy: 1.0
curriculum: []
league:
  size: 1
  snapshot_every: 200000
  focus: 1.0
network:
  kind: shared_head
  trunk:
    - 4
  head:
    - 4
hyperparameters:
  learning_rate:
    start: 0.003
    end: 0.0002
    until: 1.0
  n_steps: 4
  max_grad_norm: 0.5
  gamma: 1.0
  gae_lambda: 0.7
  ent_coef: 0.005
  vf_coef: 0.5
  batch_size: 8
  n_epochs: 2
  clip_range: 0.2
reward_shaping: 0.0
evaluation:
  every: 32
  games: 2
  against: greedy
start_from:
num_envs: 4
threads: 1
device: cpu
