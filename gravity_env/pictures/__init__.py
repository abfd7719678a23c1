"""Pictures as lists of shapes, and the outputs that they go to. It knows no game."""
