"""Gravity Delta as a Markov decision process on the tracks between rounds."""
