game: miniature
algorithm: sb3_contrib:TRPO
total_timesteps: 30_000
num_envs: 64
hyperparameters: {n_steps: 32, batch_size: 512, n_critic_updates: 4, target_kl: 0.03}
evaluation: {games: 200}
