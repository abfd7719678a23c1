# Gaining Gravity as the publisher's later rules have it: a leg may go sideways too.
version: 1
game: gaining_gravity
options: {sideways: true}
