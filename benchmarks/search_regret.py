"""What `search` gives away against `equilibrium`, with networks of known quality.

python benchmarks/search_regret.py
"""

import math

import numpy as np

import gravity_env
from gravity_env.engine.compiler import entry
from gravity_env.solver.delta.search import maxn_chances


@entry
def write_maxn_chances(game, rows, values, states, out):
    for index in range(len(states)):
        chances = maxn_chances(game[0], rows, values, states[index])
        out[index, 0], out[index, 1], out[index, 2] = chances


def exact_network(game, error=0.0):
    """Flat logits, and the solver's values with errors of this standard deviation in a chance.

    As with a real network, a state always gets the same error.
    """
    solution = gravity_env.load_solution(game, "equilibrium")
    problem, players = solution.problem, game.num_players
    mixers = np.random.default_rng(0).integers(2**62, size=(32, players)) * 2 + 1

    def evaluate(states):
        chances = np.empty((len(states), players))
        if players == 3:
            tables = (problem._rows, solution.table.equilibrium)
            write_maxn_chances(game.own_rules, *tables, problem.fields(states.array), chances)
        else:
            own, due = np.empty(len(states)), states.is_chance
            own[due] = solution.values_at_cap(states[due], states.mover[due])
            own[~due] = np.nanmax(solution.batch_action_values(states[~due]), axis=1)
            chances[:] = np.where(states.mover[:, None] == [0, 1], own[:, None], 1 - own[:, None])
        if error:
            words = states.array.view(np.int64).reshape(len(states), -1)
            errors = (words ^ words >> 29) @ mixers / 2**63 * math.sqrt(3 * players / (players - 1))
            chances += error * (errors - errors.mean(axis=1, keepdims=True))
        return np.zeros((len(states), game.num_actions)), (players * chances - 1) / (players - 1)

    return evaluate


def blank_network(states):
    game = states.game
    return np.zeros((len(states), game.num_actions)), np.zeros((len(states), game.num_players))


class Searcher(gravity_env.Agent):
    def __init__(self, game, network, simulations, **settings):
        super().__init__(game)
        self.network, self.simulations, self.settings = network, simulations, settings

    def choose(self, states, keys):
        settings = {"noise": 0} | self.settings
        return gravity_env.search(states, self.network, self.simulations, keys, **settings).action


def given_away(game, network, simulations, games, **settings):
    """In points of win rate a game."""
    agent = Searcher(game, network, simulations, **settings)
    return 100 * gravity_env.grade(agent, game, "equilibrium", games=games, seed=1).regret.per_game


if __name__ == "__main__":
    miniature = gravity_env.load_game("miniature")
    three = gravity_env.load_game("gravity_delta", players=3)
    print("| Game | Values | `afterstate_weight` | 16 | 64 | 256 |\n|---|---|--:|--:|--:|--:|")
    for values, error, weights in (("Exact", 0, (math.inf, 32, 0)), ("Off", 0.1, (math.inf, 4, 0))):
        for weight in weights:
            network, settings = exact_network(miniature, error), {"afterstate_weight": weight}
            found = [given_away(miniature, network, n, 1000, **settings) for n in (16, 64, 256)]
            cells = " | ".join(f"{points:.2f}" for points in found)
            print(f"| The miniature | {values} | {weight} | {cells} |", flush=True)
    points = given_away(three, exact_network(three), 16, 300, afterstate_weight=math.inf)
    print(f"| Gravity Delta, three players | Exact | inf | {points:.2f} | | |", flush=True)
    for noise in (0, 1):
        agent = Searcher(miniature, blank_network, 200, noise=noise)
        [result] = gravity_env.evaluate(agent, miniature, "random", games=3000, seed=1).results
        rate = "{:.1%} ({:.1%} to {:.1%})".format(result.win_rate, *result.interval)
        print(f"All values 0, noise={noise}, 200 simulations: {rate} against random", flush=True)
