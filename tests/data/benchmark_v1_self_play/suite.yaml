tasks:
  duel: {game: miniature}
  mirror: {game: miniature, opponents: self}
algorithms:
  a2c: {num_envs: 16, observation: board, network: {trunk: [2]}}
  often: {algorithm: a2c, num_envs: 16, observation: board, network: {trunk: [2]}, league: {snapshot_every: 64}}
  td: {num_envs: 4, hyperparameters: {n_steps: 32}, network: {trunk: [2]}}
  own: stored_own:learn
  greedy: {agent: greedy}
seeds: 1
budget: {steps: 256}
evaluation: {points: 1, games: 2, final_games: 20}
