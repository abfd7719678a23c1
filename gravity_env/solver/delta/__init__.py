"""The solver of Gravity Delta, a Markov decision process on the tracks between rounds.

Values are the chances of one player, the *hero*. There are two ways to find them:

- Exactly, over every throw, against a bot or the equilibrium. Start at problem.py, which repeats
  the backup of one round (round.py) until a lower and an upper bound meet.
- From sampled throws, against any agent. Start at sampled_table.py.
"""
