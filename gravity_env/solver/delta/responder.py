"""`SampledResponder`: the agent that plays by a table from sampled throws."""

from gravity_env.agents.agent import Agent
from gravity_env.engine.interface import Array
from gravity_env.games.state import States
from gravity_env.solver.delta.sampled_rounds import Rounds
from gravity_env.solver.policies import policy_of
from gravity_env.solver.problems import problem_of


class SampledResponder(Agent):
    """Tries each of its turns, asks `target` for the replies, and takes the best by `values`.

    `values` and `asks` are those of a `SampledTable`.
    """

    def __init__(self, target: Agent, values: Array, asks: int, name: str, seed: int | None = None):
        super().__init__(target.game, name, seed)
        self.target = target
        self.values = values
        self.asks = asks
        self.thread_safe = target.thread_safe
        self.slow = target.slow
        self._rounds = Rounds(target.game, by_seat=len(values) > 1)

    def choose(self, states: States, keys: Array) -> Array:
        records = problem_of(self.game).fields(states.array)
        heroes = records["mover"].astype(int)
        turns = self._rounds.turns(heroes, records, keys, self._replies)
        chosen, _chances = turns.best(self.values.ravel())
        return turns.actions[chosen]

    def _replies(self, states: States, keys: Array) -> Array:
        return policy_of(self.target, states, keys, self.asks)
