"""The base of every compiled game: Numba's settings, random keys and the game interface."""
