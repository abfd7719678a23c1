game: miniature
algorithm: sb3_contrib:QRDQN
total_timesteps: 30_000
num_envs: 32
network: {parameters: {n_quantiles: 16}}
hyperparameters: {learning_rate: 1e-3, learning_starts: 1000, target_update_interval: 1000, train_freq: 1, batch_size: 64, exploration_fraction: 0.3}
evaluation: {games: 200}
