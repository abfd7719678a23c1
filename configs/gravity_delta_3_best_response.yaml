# `td` against `greedy` alone. `gravity evaluate` shows how near it comes to the exact optimum.
game: gravity_delta
options: {players: 3}
algorithm: td
total_timesteps: 2_000_000
opponents: greedy
