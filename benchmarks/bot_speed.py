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
# How a simulation of `mcts` ends, and the value of its parameter `playout` for that.
PLAYOUTS = {"the estimate": 0, "a random playout": 1_000_000}


def rate_sampler(work: Callable[[], int]) -> Sampler:
    """A sampler that calls `work` again and again. Each call returns how much it has done.

    The rate is by processor time, which a busy machine distorts less than the time on the clock.
    """

    def sample(seconds: float) -> float:
        done = 0
        start = time.process_time()
        while time.process_time() < start + seconds:
            done += work()
        return done / (time.process_time() - start)

    return sample


def openspiel_simulations() -> Sampler:
    """Simulations per second of OpenSpiel's MCTS on backgammon, with one random playout each."""
    game = pyspiel.load_game("backgammon")
    rng = np.random.default_rng(0)

    positions = []
    while len(positions) < POSITIONS:
        state = game.new_initial_state()
        while not state.is_terminal():
            if state.is_chance_node():
                outcomes, probabilities = zip(*state.chance_outcomes(), strict=True)
                state.apply_action(rng.choice(outcomes, p=probabilities))
            else:
                if len(state.legal_actions()) > 1:
                    positions.append(state.clone())
                state.apply_action(rng.choice(state.legal_actions()))

    evaluator = pyspiel.RandomRolloutEvaluator(n_rollouts=1, seed=0)
    bot = pyspiel.MCTSBot(
        game,
        evaluator,
        2.0,  # uct_c
        SIMULATIONS,
        1000,  # max_memory_mb
        False,  # solve
        0,  # seed
        False,  # verbose
    )
    order = itertools.cycle(rng.permutation(len(positions)))
    return rate_sampler(lambda: bot.mcts_search(positions[next(order)]).explore_count)


def open_decisions(game: Game) -> list[State]:
    """Decisions with more than one legal action, shuffled. Searches skip the others."""
    rng = np.random.default_rng(0)
    greedy = make_bot("greedy", game, seed=0)

    decisions = []
    while len(decisions) < POSITIONS:
        state = game.initial_state().sample_chance(rng)
        while state.current_player is not None:
            if len(state.legal_actions()) > 1:
                decisions.append(state)
            state = state.apply(greedy.act(state)).sample_chance(rng)
    return [decisions[index] for index in rng.permutation(len(decisions))[:POSITIONS]]


def bot_sampler(name: str, game: Game, states: Sequence[State], count_per_move: int = 1) -> Sampler:
    """The moves per second of the bot `name` in these states, times `count_per_move`."""
    bot = make_bot(name, game)
    chunk_size = 10 if bot.slow else POSITIONS  # enough to hide the cost of a call from Python
    keys = np.random.default_rng(0).integers(2**63, size=chunk_size)
    starts = range(0, POSITIONS, chunk_size)
    chunks = itertools.cycle(
        [States.of(game, states[start : start + chunk_size]) for start in starts]
    )
    return rate_sampler(lambda: len(bot.choose(next(chunks), keys)) * count_per_move)


def mcts() -> Iterator[Row]:
    """Simulations per second of the bot `mcts`, beside OpenSpiel's MCTS."""
    ours = {}
    for title, game in GAMES.items():
        decisions = open_decisions(game)
        for ending, playout in PLAYOUTS.items():
            name = f"mcts:simulations={SIMULATIONS},playout={playout}"
            what = f"{title}, ending in {ending}"
            ours[what] = bot_sampler(name, game, decisions, count_per_move=SIMULATIONS)

    rates = side_by_side(ours | {"peer": openspiel_simulations()}, SAMPLE_SECONDS, ROUNDS)
    for what in ours:
        yield Row(what, rates[what], "OpenSpiel's backgammon", rates["peer"])


def moves() -> Iterator[Row]:
    """Moves per second of each bot."""
    for title, game in GAMES.items():
        decisions = open_decisions(game)
        samplers = {name: bot_sampler(name, game, decisions) for name in bot_kinds(game)}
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
    """The slowest move of each shipped agent that searches deeply."""
    for title, game in GAMES.items():
        for name in ("adaptive", "master"):
            if name in agent_names(game):
                seconds = slowest_move(make_agent(name, game))
                yield Row(f"{title}, `{name}`", 1000 * seconds, unit="{:.1f} ms")
