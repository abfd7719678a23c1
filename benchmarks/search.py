"""The speed of `mcts` beside OpenSpiel's C++ MCTS, and the time that each bot takes for a move.

    python benchmarks/search.py

Every search starts from a position of a game between random players (OpenSpiel) or `greedy` ones.
"""

import argparse
import itertools
import time
from collections.abc import Callable, Sequence

import numpy as np
import pyspiel
from measure import Sampler, side_by_side

from gravity_env import load_game, make_bot
from gravity_env.agents.bot import bot_kinds
from gravity_env.games.game import Game
from gravity_env.games.state import State, States

SIMULATIONS = 100  # for each search, on both sides
POSITIONS = 2000
PEER = "OpenSpiel, backgammon"
GAMES = {
    "Gaining Gravity, match": load_game("gaining_gravity"),
    "Gaining Gravity, one set": load_game("gaining_gravity", sets_to_win=1),
    "Gravity Delta, 3 players": load_game("gravity_delta", players=3),
    "Gravity Delta, 4 players": load_game("gravity_delta", players=4),
}
PLAYOUTS = {"the estimate": 0, "a random playout": 1_000_000}


def repeating(work: Callable[[], int]) -> Sampler:
    """The rate of whatever `work` counts, by processor time, which a busy machine distorts less."""

    def sample(seconds: float) -> float:
        done, start = 0, time.process_time()
        while time.process_time() < start + seconds:
            done += work()
        return done / (time.process_time() - start)

    return sample


def openspiel_simulations() -> Sampler:
    game, rng, positions = pyspiel.load_game("backgammon"), np.random.default_rng(0), []
    while len(positions) < POSITIONS:
        state = game.new_initial_state()
        while not state.is_terminal():
            if not state.is_chance_node() and len(state.legal_actions()) > 1:
                positions.append(state.clone())
            if state.is_chance_node():
                outcomes, chances = zip(*state.chance_outcomes(), strict=True)
                state.apply_action(rng.choice(outcomes, p=chances))
            else:
                state.apply_action(rng.choice(state.legal_actions()))
    evaluator = pyspiel.RandomRolloutEvaluator(n_rollouts=1, seed=0)
    bot = pyspiel.MCTSBot(game, evaluator, 2.0, SIMULATIONS, 1000, False, 0, False)
    order = itertools.cycle(rng.permutation(len(positions)))
    return repeating(lambda: bot.mcts_search(positions[next(order)]).explore_count)


def open_decisions(game: Game) -> list[State]:
    """Decisions with more than one legal action, shuffled. Searches skip the others."""
    rng, greedy, found = np.random.default_rng(0), make_bot("greedy", game, seed=0), []
    while len(found) < POSITIONS:
        state = game.initial_state().sample_chance(rng)
        while state.current_player is not None:
            if len(state.legal_actions()) > 1:
                found.append(state)
            state = state.apply(greedy.act(state)).sample_chance(rng)
    return [found[index] for index in rng.permutation(len(found))[:POSITIONS]]


def moves(name: str, game: Game, states: Sequence[State], each_counts: int = 1) -> Sampler:
    bot = make_bot(name, game)
    size = 10 if bot.slow else POSITIONS  # enough to hide the cost of a call from Python
    keys = np.random.default_rng(0).integers(2**63, size=size)
    chunks = itertools.cycle(
        [States.of(game, states[start : start + size]) for start in range(0, POSITIONS, size)]
    )
    return repeating(lambda: len(bot.choose(next(chunks), keys)) * each_counts)


def two_digits(number: float) -> str:
    return np.format_float_positional(number, 2, fractional=False, trim="-")


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(row), "|")
    print()


def print_simulations(decisions: dict[str, list[State]], seconds: float, rounds: int) -> None:
    samplers = {f"{PEER} | a random playout": openspiel_simulations()}
    for (ending, playout), (title, game) in itertools.product(PLAYOUTS.items(), GAMES.items()):
        name = f"mcts:simulations={SIMULATIONS},playout={playout}"
        samplers[f"{title} | {ending}"] = moves(name, game, decisions[title], SIMULATIONS)
    rates = side_by_side(samplers, seconds, rounds)
    peer = next(iter(rates.values()))
    print_table(
        ["Search", "A simulation ends in", "Simulations/s", "Ratio"],
        [[label, f"{rate:,.0f}", f"{rate / peer:,.0f}x"] for label, rate in rates.items()],
    )


def print_moves(decisions: dict[str, list[State]], seconds: float, rounds: int) -> None:
    rows = []
    for title, game in GAMES.items():
        samplers = {name: moves(name, game, decisions[title]) for name in bot_kinds(game)}
        rates = side_by_side(samplers, seconds, rounds)
        rows.append([title, *(two_digits(1000 / rate) for rate in rates.values())])
    print_table(["ms per move", *(f"`{name}`" for name in rates)], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=0.3, help="for each sample")
    parser.add_argument("--rounds", type=int, default=3, help="samples for each median")
    arguments = parser.parse_args()
    decisions = {title: open_decisions(game) for title, game in GAMES.items()}
    print_simulations(decisions, arguments.seconds, arguments.rounds)
    print_moves(decisions, arguments.seconds, arguments.rounds)
