# Shows in under a minute that benchmarking works. It is too short to rank anything.
tasks: [miniature]
algorithms:
  maskable_ppo: {num_envs: 128, hyperparameters: {batch_size: 512}}
  a2c: {num_envs: 128}
seeds: 2
budget: {steps: 40_960}
evaluation: {points: 5, games: 400, final_games: 2000}
