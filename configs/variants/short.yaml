# Gravity Delta for three on a track of 12, which strong players finish in about 15 rounds.
version: 1
game: gravity_delta
options: {players: 3, track_length: 12}
