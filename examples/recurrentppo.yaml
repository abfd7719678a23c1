game: miniature
algorithm: sb3_contrib:RecurrentPPO
total_timesteps: 30_000
num_envs: 128
network: {parameters: {lstm_hidden_size: 32}}
hyperparameters: {learning_rate: 3e-3, n_steps: 8, batch_size: 256, n_epochs: 2}
evaluation: {games: 200}
