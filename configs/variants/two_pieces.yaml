# Gaining Gravity with two pieces each. One of them moves both legs of a turn.
version: 1
game: gaining_gravity
options:
  layout: |
    . . P . P . .
    . 2 . 2 . 2 .
    1 . 1 . 1 . 1
    . 1 . 1 . 1 .
    . . . . . . .
