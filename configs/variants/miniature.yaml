# One set of Gaining Gravity, small enough to solve exactly. See docs/solver.md.
version: 1
game: gaining_gravity
options:
  layout:
    - ". P ."
    - "2 . ."
    - ". . 1"
    - ". . ."
    - ". . ."
  counterweight: 3
  sets_to_win: 1
