# Gaining Gravity with no carrying: prey goes straight to the blue squares, so nobody can knock.
version: 1
game: gaining_gravity
options: {carry: false}
