"""Playing matchups of agents. A *deal* is one set of throws, replayed in every distinct seating."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gravity_env.agents.agent import Agent
from gravity_env.arena.executors import Threads
from gravity_env.engine.interface import NOBODY, WON, Array
from gravity_env.envs.batch import Batch
from gravity_env.games.game import Game
from gravity_env.records.writing import Played

MAX_GAMES = 10**9
# A job has at most this many games, so memory is bounded and an interruption is prompt.
QUICK_JOB, SLOW_JOB = 4096, 48


class Results(NamedTuple):
    """How games ended: arrays with a row for each deal and a column for each seating."""

    winner: Array  # an index into the matchup's agents, or -1 if the game was truncated
    reason: Array
    length: Array
    first_mover: Array  # a seat for each deal: the dice decide it, whoever sits there
    played: list[Played]  # every game, if the job recorded them


@dataclass(frozen=True)
class Matchup:
    """Agents who play each other. The same object may fill several seats."""

    game: Game
    agents: Sequence[Agent]

    def seatings(self) -> Array:
        """A row for each distinct way to seat the agents: which of them sits in each seat."""
        distinct: dict[tuple[int, ...], tuple[int, ...]] = {}
        for order in itertools.permutations(range(len(self.agents))):
            distinct.setdefault(tuple(id(self.agents[index]) for index in order), order)
        return np.array(list(distinct.values()))

    @property
    def thread_safe(self) -> bool:
        return all(agent.thread_safe for agent in self.agents)

    def deals_for(self, games: int) -> int:
        """The fewest deals that make at least so many games."""
        return -(-games // len(self.seatings()))

    def deals_per_job(self) -> int:
        return self.deals_for(SLOW_JOB if any(agent.slow for agent in self.agents) else QUICK_JOB)


@dataclass(frozen=True)
class Job:
    """Some deals in one matchup. Deal `i` has the dice of `seed + i`, wherever it runs."""

    matchup: Matchup
    seed: int
    deals: range
    record: bool = False

    def seeds(self, seatings: int) -> Array:
        """A seed for each game. Those of one deal are next to each other."""
        return np.uint64(self.seed) + np.repeat(np.array(self.deals, np.uint64), seatings)

    def __call__(self, threads: int = 1) -> Results:
        agents = self.matchup.agents
        distinct_seatings = self.matchup.seatings()
        seatings = np.tile(distinct_seatings, (len(self.deals), 1))  # a row for each game
        moves: list[list[int]] = [[] for _ in seatings] if self.record else []

        def watch(slots: Array, actions: Array) -> None:
            for slot, action in zip(slots.tolist(), actions.tolist(), strict=True):
                moves[slot].append(action)

        batch = Batch(
            self.matchup.game,
            len(seatings),
            self.seeds(len(distinct_seatings)),
            seats=agents,
            seatings=seatings,
            observation=None,
            autoreset="disabled",
            watch=watch if self.record else None,
            threads=threads,
        )
        batch.reset()  # with an agent in every seat, this plays the games to their ends
        ends = batch.states.array
        winner = np.where(ends["phase"] == WON, seatings[range(len(ends)), ends["winner"]], NOBODY)
        played = [
            Played([agents[index] for index in seating], int(key), actions)
            for actions, seating, key in zip(moves, seatings, batch.dice_keys, strict=False)
        ]
        by_deal = (len(self.deals), len(distinct_seatings))
        return Results(
            winner=winner.reshape(by_deal),
            reason=ends["reason"].reshape(by_deal).copy(),
            length=batch.lengths.reshape(by_deal),
            first_mover=self._first_movers(batch.states.mover.reshape(by_deal)[:, 0]),
            played=played,
        )

    def _first_movers(self, last_movers: Array) -> Array:
        """Who has each deal's first decision. In a deal without one, it is who threw last."""
        openings = Batch(self.matchup.game, len(self.deals), self.seeds(1), observation=None)
        first_deciders = openings.reset().current_player
        return np.where(openings.redeals == 0, first_deciders, last_movers)


def jobs_for(matchups: Sequence[Matchup], seed: int, deals: range, record: bool) -> Iterator[Job]:
    """Jobs that play the same deals in each matchup, a few deals at a time and each in turn."""
    size = min(matchup.deals_per_job() for matchup in matchups)
    for start in range(0, len(deals), size):
        for matchup in matchups:
            yield Job(matchup, seed, deals[start : start + size], record)


def run_jobs(jobs: Iterable[Job], threads: int) -> Iterator[tuple[Job, Results]]:
    """Run jobs on several threads, and yield their results in order."""
    with Threads(threads) as executor:
        for shared, stretch in itertools.groupby(jobs, lambda job: job.matchup.thread_safe):
            if shared and threads > 1:
                yield from executor.in_order(stretch)
            else:  # only its compiled bots can use the other threads
                yield from ((job, job(threads)) for job in stretch)
