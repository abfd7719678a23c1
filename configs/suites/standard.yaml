# The five algorithms, and MaskablePPO once more with `board`, on three tasks.
tasks:
  gaining_gravity: {options: {sets_to_win: 1}}
  miniature:
  gravity_delta_3: {game: gravity_delta, options: {players: 3}}
algorithms:
  maskable_ppo:
  ppo:
  a2c:
  dqn:
  td:
  maskable_ppo_board: {algorithm: maskable_ppo, observation: board}
seeds: 5
budget: {steps: 1_000_000}
