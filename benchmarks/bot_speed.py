"""The parts of speed.py that measure how fast the bots and the searching agents move.

Every search starts from a position of a game between random players (OpenSpiel) or `greedy` ones.
"""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyspiel

from benchmarks.measure import Row, Sampler, side_by_side
from gravity_env import Agent, load_game, make_agent, make_bot
from gravity_env.agents.bot import bot_kinds
from gravity_env.agents.registry import agent_names
from gravity_env.games.game import Game
from gravity_env.games.state import State, States

SIMULATIONS = 100  # for each search, on both sides
POSITIONS = 2000
SAMPLE_SECONDS = 0.2
ROUNDS = 3
SEED = 2028
DECISIONS = 300  # among which the slowest is found
GAMES = {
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


def choosing(name: str, game: Game, states: Sequence[State], each_counts: int = 1) -> Sampler:
    bot = make_bot(name, game)
    size = 10 if bot.slow else POSITIONS  # enough to hide the cost of a call from Python
    keys = np.random.default_rng(0).integers(2**63, size=size)
    chunks = itertools.cycle(
        [States.of(game, states[start : start + size]) for start in range(0, POSITIONS, size)]
    )
    return repeating(lambda: len(bot.choose(next(chunks), keys)) * each_counts)


def mcts() -> Iterator[Row]:
    ours = {}
    for title, game in GAMES.items():
        decisions = open_decisions(game)
        for ending, playout in PLAYOUTS.items():
            name = f"mcts:simulations={SIMULATIONS},playout={playout}"
            ours[f"{title}, ending in {ending}"] = choosing(name, game, decisions, SIMULATIONS)
    rates = side_by_side(ours | {"peer": openspiel_simulations()}, SAMPLE_SECONDS, ROUNDS)
    for what in ours:
        yield Row(what, rates[what], "OpenSpiel's backgammon", rates["peer"])


def moves() -> Iterator[Row]:
    for title, game in GAMES.items():
        decisions = open_decisions(game)
        samplers = {name: choosing(name, game, decisions) for name in bot_kinds(game)}
        for name, rate in side_by_side(samplers, SAMPLE_SECONDS, ROUNDS).items():
            yield Row(f"{title}, `{name}`", rate)


def slowest_move(agent: Agent) -> float:
    """The most processor seconds that the agent takes to choose a move and to watch one."""
    batch = agent.game.batch(1, SEED, observation=None)
    seconds = []
    for _ in range(1 + DECISIONS):
        states = batch.states
        memory = agent.new_memory()
        start = time.process_time()
        actions = agent.act_batch(states, memory)
        agent.watch(states, actions, memory)
        seconds.append(time.process_time() - start)
        batch.step(actions)
    return max(seconds[1:])  # the first move loads the compiled code


def slowest_moves() -> Iterator[Row]:
    for title, game in GAMES.items():
        for name in ("adaptive", "master"):
            if name in agent_names(game):
                seconds = slowest_move(make_agent(name, game))
                yield Row(f"{title}, `{name}`", 1000 * seconds, unit="{:.0f} ms")
