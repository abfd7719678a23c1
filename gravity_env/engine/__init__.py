"""What every compiled game stands on: the compiler's settings, hashing and the game interface."""
