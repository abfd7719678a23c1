"""`maskable_ppo` on the CPU, compiled: its collection, its update, and our networks in both.

Our networks are so small that torch spends more on dispatch and on its graph than on arithmetic.
Torch still holds the weights and the optimiser's state, and tests compare each part with it.
"""
