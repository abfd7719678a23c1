"""The best response to any agent in three-player Gravity Delta, from sampled throws.

Each position gets some throws, and each of those rounds is expanded with all of the hero's turns
and the agent's replies. sampled_values.py solves such a sample. A small first sample, the *pilot*,
shows which positions matter, and gives the values by which the second one's luck is measured (see
luck.py). An *ask* is one query of a random agent about a decision; several estimate its policy.
"""

import itertools
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from gravity_env.agents.agent import Agent
from gravity_env.engine.interface import DECISION, Array
from gravity_env.envs.seeding import derive_seed
from gravity_env.envs.threads import spread
from gravity_env.errors import InputError
from gravity_env.games.game import Game
from gravity_env.solver import memory
from gravity_env.solver.allowance import Allowance
from gravity_env.solver.delta.luck import STAND_INS, StandIn
from gravity_env.solver.delta.problem import DeltaProblem
from gravity_env.solver.delta.sampled_rounds import DICE, PLAYERS, Rounds, Turns
from gravity_env.solver.delta.sampled_values import Sample
from gravity_env.solver.policies import policy_of, tells_its_policy
from gravity_env.solver.problems import problem_of
from gravity_env.solver.solution import load_equilibrium

MIN_THROWS = 2  # in a position: for a variance, and for each half of a sample
MAX_ASKS = 12  # with evenly spaced keys, they show a tie of two, three or four actions exactly
MAX_ROUNDS = 6_000_000
LONGEST_TRACK = 45

_ROUND_BYTES = 250  # the memory for one round, with the copies that solving makes
_BLOCK_ROUNDS = 2048  # rounds that are expanded at once
_TRIAL_ROUNDS = 1000  # that are played to learn how the agent behaves
_PILOT_SHARE = 1 / 8  # of the throws, and of the time
_SAMPLING_SHARE = 0.7  # of a sample's time; the rest is for solving it
_PILOT_PRIOR_WEIGHT = 4.0
# The ratio of throws in a position to asks. The bounds on `greedy` are tightest near this.
_THROWS_PER_ASK = 12


class SlowAgentError(InputError):
    """The agent cannot be asked about every position in the time that is allowed."""


@dataclass
class SampledTable:
    """The hero's chances against one agent, as a sample of throws shows them."""

    values: Array  # to play by, as (1 or the starter's seat, the hero's place, the track)
    upper_bound: float  # on the best chance at the start of a game; it holds in expectation
    standard_error: float  # of `upper_bound`
    throws: float  # the mean number in a position
    asks: int  # how often the agent was asked about each reply


def check_fits(game: Game) -> None:
    """Refuse a game for which no table can be sampled."""
    problem = problem_of(game)
    if not (isinstance(problem, DeltaProblem) and game.num_players == PLAYERS):
        raise InputError(f"A sampled table is for three-player Gravity Delta, not for {game!r}.")
    if game.options.track_length > LONGEST_TRACK:
        raise InputError(f"A sampled table is for a track_length of at most {LONGEST_TRACK}.")
    problem.check_size()


def sample_table(
    agent: Agent, throws: int, allowance: Allowance, threads: int, seed: int
) -> SampledTable:
    """Solve for the best response to `agent`.

    A position gets `throws` throws on average, or fewer if time or memory is short.
    """
    sampler = _Sampler(agent, threads, seed, allowance)
    rounds = sampler.rounds
    max_size = min(MAX_ROUNDS, memory.available() // 2 // _ROUND_BYTES)
    size = min(throws * rounds.size, max_size)

    prior = _prior(rounds)
    even = np.full(rounds.size, 1 / rounds.size)
    pilot_size = int(_PILOT_SHARE * size)
    pilot = sampler.sample("pilot", prior, even, pilot_size, allowance.part(_PILOT_SHARE))
    rough_values = pilot.values(prior, _PILOT_PRIOR_WEIGHT)
    visits = pilot.visits(rough_values)
    del pilot

    # The throws are shared out in three equal parts. In proportion to the visits, they minimise the
    # variance. In proportion to the visits' square root, they minimise the bias. The even part is
    # for the positions that the pilot's player missed.
    allocations = (visits, np.sqrt(visits), even)
    shares = np.mean([weights / weights.sum() for weights in allocations], axis=0)
    sample = sampler.sample("table", rough_values, shares, size, allowance)

    optimistic = sample.values(rough_values, prior_weight=0)
    prior_weight = sample.best_prior_weight(prior)
    values = sample.values(prior, prior_weight) if prior_weight else optimistic
    return SampledTable(
        values=values.reshape(rounds.shape).astype(np.float32),
        upper_bound=float(rounds.start @ optimistic),
        standard_error=sample.standard_error(optimistic),
        throws=float(sample.throws.mean()),
        asks=sampler.asks,
    )


def _prior(rounds: Rounds) -> Array:
    """The hero's chances in the equilibrium if that is solved, and else as `expert` judges them."""
    try:
        chances = load_equilibrium(rounds.game).table.equilibrium
    except InputError:
        return rounds.estimates()
    return np.broadcast_to(chances, rounds.shape).ravel()


class _Block(NamedTuple):
    """Some rounds, each with one throw."""

    positions: Array
    turns: Turns
    against_stand_in: Array  # the hero's chance after the throw


class _Sampler:
    """Samples rounds against one agent.

    The constructor tries the agent, to learn its speed, whether it is random and whether its seat
    matters.
    """

    def __init__(self, agent: Agent, threads: int, seed: int, allowance: Allowance):
        self._agent = agent
        self._threads = threads
        self._agent_threads = threads if agent.thread_safe else 1
        self._seed = seed
        self.asks = 1
        self.rounds = Rounds(agent.game, by_seat=False)

        allowance.show("trying the agent")
        self._check_speed(allowance)
        is_random, knows_its_seat = self._probe_agent()
        if knows_its_seat and not agent.seat_blind:
            self.rounds = Rounds(agent.game, by_seat=True)
        throws_in_time = self._check_speed(allowance)
        if is_random and not tells_its_policy(agent):
            # Too few asks and too few throws both loosen the bound, so they share the time.
            self.asks = int(np.clip(math.sqrt(throws_in_time / _THROWS_PER_ASK), 1, MAX_ASKS))
        self._stand_in = self._nearest_stand_in()

    def sample(
        self, stage: str, luck_values: Array, shares: Array, size: int, allowance: Allowance
    ) -> Sample:
        """Sample up to `size` rounds, and measure their luck by `luck_values`.

        `shares` is each position's share of the throws. `stage` names the sample in progress
        messages, and seeds its dice.
        """
        allowance.show(f"{stage}: averaging over every throw")
        stand_in = StandIn(self.rounds, self._stand_in, luck_values)
        expected = stand_in.before_throws(self._threads)

        sampling = allowance.part(_SAMPLING_SHARE)
        rng = self._rng(stage)
        blocks = self._blocks(shares, size, sampling, rng)
        parts: list[_Block] = []
        while next_blocks := list(itertools.islice(blocks, self._agent_threads)):
            allowance.show(f"{stage}: sampling rounds")
            parts += self._expand_each(next_blocks, rng.spawn(len(next_blocks)), stand_in)

        positions = np.concatenate([part.positions for part in parts])
        turns = Turns.joined([part.turns for part in parts])
        luck = np.concatenate([part.against_stand_in for part in parts]) - expected[positions]
        del parts
        tick = partial(allowance.show, f"{stage}: solving")
        return Sample(self.rounds, positions, turns, luck, luck_values, tick)

    def _blocks(
        self, shares: Array, size: int, allowance: Allowance, rng: np.random.Generator
    ) -> Iterator[Array]:
        """The positions to throw in: MIN_THROWS in each, and then more by their `shares`."""
        required = np.repeat(np.arange(len(shares)), MIN_THROWS)
        yield from np.array_split(required, math.ceil(len(required) / _BLOCK_ROUNDS))

        # Systematic sampling: evenly spaced points, at one random offset, in the summed shares.
        boundaries = np.cumsum(shares)[:-1]
        for _ in range(len(required), size, _BLOCK_ROUNDS):
            if not allowance.seconds_left:
                return
            points = (np.arange(_BLOCK_ROUNDS) + rng.random()) / _BLOCK_ROUNDS
            yield np.searchsorted(boundaries, points)

    def _expand_each(
        self, blocks: list[Array], rngs: list[np.random.Generator], stand_in: StandIn
    ) -> list[_Block]:
        """Expand each block of positions, in a thread of its own if the agent allows that."""
        samples = {}

        def expand(numbers: Array) -> None:
            for number in numbers:
                states, heroes, turns = self._expand(blocks[number], rngs[number])
                chances = stand_in.after_throws(states, heroes)
                samples[number] = _Block(blocks[number], turns, chances)

        numbers = np.arange(len(blocks))
        if self._agent.thread_safe:
            spread(expand, numbers, len(blocks))
        else:
            expand(numbers)
        return [samples[number] for number in numbers]

    def _expand(self, positions: Array, rng: np.random.Generator) -> tuple[Array, Array, Turns]:
        """Throw in each position. Returns the first decisions, the hero's seats and its turns."""
        count = len(positions)
        starters = rng.integers(PLAYERS, size=count)
        states, heroes = self.rounds.thrown(positions, rng.random((count, len(DICE))), starters)
        keys_before, keys_after = rng.integers(2**63, size=(2, count))
        waiting = self.rounds.play_up_to(heroes, states, keys_before, self._agent.answer)
        turns = self.rounds.turns(
            heroes,
            waiting,
            keys_after,
            lambda asked, keys: policy_of(self._agent, asked, keys, self.asks),
        )
        return states, heroes, turns

    def _check_speed(self, allowance: Allowance) -> float:
        """How many throws in each position there is time for, with one ask for each reply.

        Raises `SlowAgentError` if there is no time for the smallest pilot and table.
        """
        rng = self._rng("speed")
        seconds_per_round = math.inf
        for count in (3, 30, 300):  # the first may compile, and a slow agent need not see the last
            began = time.perf_counter()
            self._expand(np.linspace(0, self.rounds.size - 1, count, dtype=int), rng)
            seconds = time.perf_counter() - began
            seconds_per_round = min(seconds_per_round, seconds / count)
            if count > 3 and seconds > 2:
                break

        seconds_per_throw = seconds_per_round * self.rounds.size / self._agent_threads
        needed = 2 * MIN_THROWS * seconds_per_throw  # for the pilot and the table
        if needed > allowance.seconds_left:
            raise SlowAgentError(
                f"Agent {self._agent.name!r} is too slow for a table in this time. "
                f"The smallest would need about {math.ceil(2 * needed / 60):,} minutes."
            )
        return allowance.seconds_left / seconds_per_throw

    def _probe_agent(self) -> tuple[bool, bool]:
        """Whether the agent plays at random, and whether it plays otherwise in another seat."""
        rng = self._rng("habits")
        rounds = self.rounds
        positions = rng.integers(rounds.size, size=_TRIAL_ROUNDS)
        uniforms = rng.random((_TRIAL_ROUNDS, len(DICE)))
        starters = rng.integers(PLAYERS, size=_TRIAL_ROUNDS)
        states, _heroes = rounds.thrown(positions, uniforms, starters)
        next_seat, _heroes = rounds.thrown(positions, uniforms, (starters + 1) % PLAYERS)

        # Count the answers that change with the same keys, with other keys, and in the next seat.
        by_repeat = by_key = by_seat = 0
        while len(states):
            keys, other_keys = rng.integers(2**63, size=(2, len(states)))
            actions = self._agent.answer(rounds.as_states(states), keys)
            by_repeat += (self._agent.answer(rounds.as_states(states), keys) != actions).sum()
            by_key += (self._agent.answer(rounds.as_states(states), other_keys) != actions).sum()
            by_seat += (self._agent.answer(rounds.as_states(next_seat), keys) != actions).sum()

            states = rounds.after(states, actions)
            next_seat = rounds.after(next_seat, actions)
            is_open = states["phase"] == DECISION
            states = states[is_open]
            next_seat = next_seat[is_open]

        # An agent with its own randomness changes some answers anyway, so allow for that noise.
        noise = 4 * math.sqrt(by_repeat + by_seat) if by_repeat else 0  # four standard deviations
        is_random = bool(by_repeat or by_key)
        knows_its_seat = bool(by_seat > by_repeat + noise)
        return is_random, knows_its_seat

    def _nearest_stand_in(self) -> str:
        """The bot against which a throw's luck is most like its luck against the agent."""
        rng = self._rng("stand-in")
        estimates = self.rounds.estimates()
        pairs = np.repeat(rng.integers(self.rounds.size, size=_TRIAL_ROUNDS // 2), 2)
        states, heroes, turns = self._expand(pairs, rng)
        _chosen, against_agent = turns.best(estimates)

        def mismatch(name: str) -> float:
            against_bot = StandIn(self.rounds, name, estimates).after_throws(states, heroes)
            differences = against_agent - against_bot
            # Two throws share each position, so their difference leaves only the luck.
            return float(np.var(differences[::2] - differences[1::2]))

        return min(STAND_INS, key=mismatch)

    def _rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(derive_seed(self._seed, f"exploit {purpose}"))
