# The shipped `champion` for Gaining Gravity. It expects each rival leg to be `greedy`'s or its own,
# with equal chances.
game: gaining_gravity
options: {sets_to_win: 1}
algorithm: td
total_timesteps: 2_000_000
opponents: [self, greedy]
