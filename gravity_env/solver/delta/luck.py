"""The luck of sampled throws, as a control variate.

Take any table of values, and a bot in the other seats. The solver knows the hero's chance in a
position as a mean over all 92,160 throws, and a search gives it after one throw. The difference is
that throw's *luck*, and its mean is zero. A throw that is lucky against a bot is mostly lucky
against another agent too. So subtracting luck from a sample removes most of its noise, and adds no
bias, whatever the table and the bot. Backgammon programs treat their rollouts in the same way.
"""

import numpy as np

from gravity_env.agents.bot import Bot
from gravity_env.engine.compiler import entry
from gravity_env.engine.interface import BOT, Array
from gravity_env.solver.delta import search
from gravity_env.solver.delta.round import Round
from gravity_env.solver.delta.sampled_rounds import PLAYERS, Rounds

# Here `equilibrium` plays for its own chance as `expert` judges it, so it needs no solved table.
STAND_INS = ("greedy", "lookahead", "equilibrium")


class StandIn:
    """A bot that sits in the agent's seats, and the values that the hero has against it.

    A throw's luck is `after_throws` minus `before_throws`.
    """

    def __init__(self, rounds: Rounds, name: str, values: Array):
        self._rounds = rounds
        self._name = name
        by_place = values.reshape(rounds.shape).mean(axis=0).astype(np.float32)
        bot = np.zeros(0, BOT) if name == "equilibrium" else Bot(rounds.game, name).record()
        self._tables = search.Tables(rounds.rows, by_place, rounds.estimates_by_place, bot)

    def after_throws(self, states: Array, heroes: Array) -> Array:
        """The hero's chance at the first decision of each round."""
        chances = np.empty(len(states), np.float32)
        _write_chances(self._rounds.game.own_rules, self._tables, states, heroes, chances)
        return chances

    def before_throws(self, threads: int) -> Array:
        """For each position, the mean of `after_throws` over every throw."""
        rounds = self._rounds
        exact_round = Round(rounds.game, rounds.tracks, rounds.rows, threads)
        exact_round.set_opponent(self._name, self._tables.equilibrium)

        means = []
        for place in range(PLAYERS):
            in_next_round = self._tables.values[place - 1]  # the starter moves on by one seat
            bounds = np.stack([in_next_round, in_next_round])
            lower, _upper = exact_round.back_up_bounds(place, bounds)
            means.append(lower)
        return np.broadcast_to(means, rounds.shape).ravel()


@entry
def _write_chances(
    game: Array, tables: search.Tables, states: Array, heroes: Array, out: Array
) -> None:
    for index in range(len(states)):
        out[index] = search.hero_chance(game[0], tables, states[index], heroes[index])
