# A best response to one frozen agent. Name the agent in `opponents` and in `evaluation.against`.
game: gaining_gravity
options: {sets_to_win: 1}
start_from: maskable_ppo
total_timesteps: 1_000_000
opponents: greedy
hyperparameters:
  learning_rate: {start: 1e-3, end: 1e-4}
evaluation: {against: greedy, games: 600, every: 1_000_000}
