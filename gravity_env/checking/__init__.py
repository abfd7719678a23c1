"""`check_game`: tests of a game of your own, by playing it."""
