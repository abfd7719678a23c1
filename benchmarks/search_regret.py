"""The regret of `search` against `equilibrium`, with networks of known quality.

python benchmarks/search_regret.py
"""

import math

import numpy as np

import gravity_env
from gravity_env.engine.compiler import entry
from gravity_env.solver.delta.search import maxn_chances

SEED = 1
SIMULATIONS = (16, 64, 256)  # the table's columns
WORDS_IN_STATE = 32  # of 64 bits


@entry
def write_maxn_chances(game, rows, values, states, out):
    """Write each state's three chances to win, if each player maximises its own, into `out`."""
    for index in range(len(states)):
        chances = maxn_chances(game[0], rows, values, states[index])
        out[index, 0], out[index, 1], out[index, 2] = chances


def exact_network(game, error=0.0):
    """A network for `search` that gives equal logits and the solver's values.

    Each chance to win gets an error whose standard deviation is `error`. The error is a hash of the
    state, so a state always gets the same one, as it does from a real network.
    """
    solution = gravity_env.load_solution(game, "equilibrium")
    problem = solution.problem
    players = game.num_players
    rng = np.random.default_rng(0)
    odd_multipliers = rng.integers(2**62, size=(WORDS_IN_STATE, players)) * 2 + 1

    def exact_chances(states):
        """Each player's chance to win, with the shape (states, players)."""
        chances = np.empty((len(states), players))
        if players == 3:
            tables = (problem._rows, solution.table.equilibrium)
            write_maxn_chances(game.own_rules, *tables, problem.fields(states.array), chances)
            return chances

        is_chance = states.is_chance
        of_mover = np.empty(len(states))
        of_mover[is_chance] = solution.values_at_cap(states[is_chance], states.mover[is_chance])
        of_mover[~is_chance] = np.nanmax(solution.batch_action_values(states[~is_chance]), axis=1)
        is_mover = states.mover[:, None] == [0, 1]
        chances[:] = np.where(is_mover, of_mover[:, None], 1 - of_mover[:, None])
        return chances

    def unit_errors(states):
        """Errors with a standard deviation of 1, which add up to 0 over each state's players."""
        words = states.array.view(np.int64).reshape(len(states), -1)
        hashes = (words ^ (words >> 29)) @ odd_multipliers
        uniform = hashes / 2**63  # from -1 to 1, so its variance is 1 / 3
        # Subtracting the players' mean leaves (players - 1) / players of the variance.
        errors = uniform * math.sqrt(3 * players / (players - 1))
        return errors - errors.mean(axis=1, keepdims=True)

    def evaluate(states):
        chances = exact_chances(states)
        if error:
            chances += error * unit_errors(states)
        logits = np.zeros((len(states), game.num_actions))
        values = (players * chances - 1) / (players - 1)  # 0 for an even share, and 1 for a win
        return logits, values

    return evaluate


def blank_network(states):
    """A network for `search` that knows nothing: every logit and every value is 0."""
    logits = np.zeros((len(states), states.game.num_actions))
    values = np.zeros((len(states), states.game.num_players))
    return logits, values


class Searcher(gravity_env.Agent):
    """An agent that plays the action of `search`. It has no noise unless `settings` ask for it."""

    def __init__(self, game, network, simulations, **settings):
        super().__init__(game)
        self.network = network
        self.simulations = simulations
        self.settings = {"noise": 0} | settings

    def choose(self, states, keys):
        result = gravity_env.search(states, self.network, self.simulations, keys, **self.settings)
        return result.action


def regret_in_points(game, network, simulations, games, afterstate_weight):
    """The regret of a game of `search` against `equilibrium`, in points of win rate."""
    agent = Searcher(game, network, simulations, afterstate_weight=afterstate_weight)
    report = gravity_env.grade(agent, game, "equilibrium", games=games, seed=SEED)
    return 100 * report.regret.per_game


def print_regrets(miniature):
    """Print the regret for each quality of values, `afterstate_weight` and size of the search."""
    print("| Game | Values | `afterstate_weight` | 16 | 64 | 256 |\n|---|---|--:|--:|--:|--:|")
    cases = (("Exact", 0, (math.inf, 32, 0)), ("Off", 0.1, (math.inf, 4, 0)))
    for quality, error, weights in cases:
        for weight in weights:
            network = exact_network(miniature, error)
            regrets = [
                regret_in_points(miniature, network, count, games=1000, afterstate_weight=weight)
                for count in SIMULATIONS
            ]
            cells = " | ".join(f"{regret:.2f}" for regret in regrets)
            print(f"| The miniature | {quality} | {weight} | {cells} |", flush=True)

    delta = gravity_env.load_game("gravity_delta", players=3)
    network = exact_network(delta)
    regret = regret_in_points(delta, network, simulations=16, games=300, afterstate_weight=math.inf)
    print(f"| Gravity Delta, three players | Exact | inf | {regret:.2f} | | |", flush=True)


def print_blank_win_rates(miniature):
    """Print how often the search alone, with `blank_network`, beats `random`."""
    for noise in (0, 1):
        agent = Searcher(miniature, blank_network, simulations=200, noise=noise)
        [result] = gravity_env.evaluate(agent, miniature, "random", games=3000, seed=SEED).results
        low, high = result.interval
        rate = f"{result.win_rate:.1%} ({low:.1%} to {high:.1%})"
        print(f"All values 0, noise={noise}, 200 simulations: {rate} against random", flush=True)


def main():
    miniature = gravity_env.load_game("miniature")
    print_regrets(miniature)
    print_blank_win_rates(miniature)


if __name__ == "__main__":
    main()
