# Gravity Delta on a track of 54.
version: 1
game: gravity_delta
options: {track_length: 54}
