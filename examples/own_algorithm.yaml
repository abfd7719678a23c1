tasks: [miniature]
algorithms:
  reinforce:
    algorithm: examples.own_algorithm:reinforce
    parameters: {rate: 1.0}
  maskable_ppo: {num_envs: 128}
seeds: 3
budget: {steps: 100_000}
