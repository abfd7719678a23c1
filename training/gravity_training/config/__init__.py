"""A training run's config.

`schema` holds the canonical form. `dialects` turns every other way to write a config into that
form, with the help of `zoo` and `defaults`. Reading the config of a shipped algorithm needs no
torch, unless it gives further arguments of the SB3 class.
"""
