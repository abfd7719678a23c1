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
algorithm: td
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
  kind: afterstate
  trunk:
    - 4
  head:
    - 4
hyperparameters:
  learning_rate:
    start: 0.002
    end: 2e-05
    until: 1.0
  n_steps: 4
  max_grad_norm: 0.5
  batch_size: 8
  n_epochs: 1
  td_lambda: 0.5
  exploration:
    start: 0.1
    end: 0.02
    until: 0.5
reward_shaping: 0.0
evaluation:
  every: 32
  games: 2
  against: greedy
start_from:
num_envs: 4
threads: 1
device: cpu
