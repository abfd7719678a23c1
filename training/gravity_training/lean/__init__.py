"""Learning on the CPU, compiled: the steps of `maskable_ppo`, `td` and `alphazero`.

Our networks are so small that torch spends more on dispatch and on its graph than on arithmetic.
Torch still holds the weights and the optimiser's state, and tests compare each part with it.
"""
