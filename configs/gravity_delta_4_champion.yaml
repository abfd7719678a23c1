# The shipped `champion` for four-player Gravity Delta. It expects its rivals to play as `greedy`:
# with `self` among them, a round has so many more branches that training is some 30 times slower.
game: gravity_delta
options: {players: 4}
algorithm: td
total_timesteps: 1_000_000
opponents: greedy
