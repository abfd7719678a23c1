tasks:
  sets: {game: gaining_gravity, options: {sets_to_win: 1}, track: a, reference: lookahead}
algorithms:
  a2c: {num_envs: 32, hyperparameters: {n_steps: 4}}
  greedy: {agent: greedy}
seeds: 1
budget: {steps: 128}
evaluation: {points: 1, games: 40, final_games: 200}
