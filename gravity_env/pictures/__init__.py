"""Pictures as lists of shapes, and their outputs. Nothing here depends on a game."""
