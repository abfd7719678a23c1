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
from gravity_env.envs.seats import Pool
from gravity_env.games.game import Game
from gravity_env.records.writing import PlayedGame

MAX_GAMES = 10**9
# A job has at most this many games, so memory is bounded and an interruption is prompt.
GAMES_PER_QUICK_JOB = 4096
GAMES_PER_SLOW_JOB = 48  # with a slow agent


class JobResults(NamedTuple):
    """How games ended: arrays with a row for each deal and a column for each seating."""

    winner: Array  # an index into the matchup's agents, or -1 if the game was truncated
    winning_seat: Array  # the winner's seat, or -1
    seated: Array  # (deals, seatings, seats): an index into the matchup's `members`
    reason: Array  # an index into the game's `ways_to_win`
    length: Array  # in the game's `length_unit`
    first_mover: Array  # a seat for each deal: the dice decide it, whoever sits there
    played: list[PlayedGame]  # every game, if the job recorded them


@dataclass(frozen=True)
class Matchup:
    """Agents who play each other. The same object may fill several seats, and one may be a pool."""

    game: Game
    agents: Sequence[Agent | Pool]

    @property
    def members(self) -> list[Agent]:
        """Every agent that may sit in a seat, each once. A pool stands for those in it."""
        return list({id(agent): agent for agent in members_of(self.agents)}.values())

    def seatings(self) -> Array:
        """A row for each distinct way to seat the agents: which of them sits in each seat."""
        distinct: dict[tuple[int, ...], tuple[int, ...]] = {}
        for order in itertools.permutations(range(len(self.agents))):
            distinct.setdefault(tuple(id(self.agents[index]) for index in order), order)
        return np.array(list(distinct.values()))

    @property
    def thread_safe(self) -> bool:
        return all(agent.thread_safe for agent in self.members)

    def deals_for(self, games: int) -> int:
        """The fewest deals that make at least `games` games."""
        return -(-games // len(self.seatings()))  # a division that rounds up

    def deals_per_job(self) -> int:
        is_slow = any(agent.slow for agent in self.members)
        return self.deals_for(GAMES_PER_SLOW_JOB if is_slow else GAMES_PER_QUICK_JOB)


def members_of(seats: Iterable[Agent | Pool]) -> Iterator[Agent]:
    """The agents, with each pool replaced by those in it."""
    for seat in seats:
        yield from seat.agents if isinstance(seat, Pool) else [seat]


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

    def __call__(self, threads: int = 1) -> JobResults:
        """Play the games as one batch, which shares its compiled agents' work among `threads`."""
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

        ends = batch.states.array  # each game's last state
        is_won = ends["phase"] == WON
        winner = np.where(is_won, seatings[range(len(ends)), ends["winner"]], NOBODY)
        members = self.matchup.members
        seated = self._seated(seatings, batch.pool_members)
        played = [
            PlayedGame([members[index] for index in table], int(key), actions)
            for actions, table, key in zip(moves, seated, batch.dice_keys, strict=False)
        ]

        by_deal = (len(self.deals), len(distinct_seatings))
        return JobResults(
            winner=winner.reshape(by_deal),
            winning_seat=np.where(is_won, ends["winner"], NOBODY).reshape(by_deal),
            seated=seated.reshape(*by_deal, -1),
            reason=ends["reason"].reshape(by_deal).copy(),
            length=batch.lengths.reshape(by_deal),
            first_mover=self._first_movers(batch.states.mover.reshape(by_deal)[:, 0]),
            played=played,
        )

    def _seated(self, seatings: Array, pool_members: Array) -> Array:
        """For each game and seat, the index among the matchup's `members` of who sat there."""
        index_by_id = {id(agent): index for index, agent in enumerate(self.matchup.members)}
        seated = np.empty_like(seatings)
        for place, entrant in enumerate(self.matchup.agents):
            member_indices = np.array([index_by_id[id(agent)] for agent in members_of([entrant])])
            sits_here = seatings == place
            drawn = pool_members[sits_here] if isinstance(entrant, Pool) else 0
            seated[sits_here] = member_indices[drawn]
        return seated

    def _first_movers(self, last_movers: Array) -> Array:
        """The seat with each deal's first decision or, if it has none, the seat that threw last."""
        openings = Batch(self.matchup.game, len(self.deals), self.seeds(1), observation=None)
        first_deciders = openings.reset().current_player
        return np.where(openings.redeals == 0, first_deciders, last_movers)


def jobs_for(matchups: Sequence[Matchup], seed: int, deals: range, record: bool) -> Iterator[Job]:
    """Jobs that play the same deals in each matchup, a few deals at a time and each in turn."""
    size = min(matchup.deals_per_job() for matchup in matchups)
    for start in range(0, len(deals), size):
        for matchup in matchups:
            yield Job(matchup, seed, deals[start : start + size], record)


def run_jobs(jobs: Iterable[Job], threads: int) -> Iterator[tuple[Job, JobResults]]:
    """Run jobs on several threads, and yield their results in order."""
    with Threads(threads) as executor:
        for thread_safe, group in itertools.groupby(jobs, lambda job: job.matchup.thread_safe):
            first_two = list(itertools.islice(group, 2))  # to see if there is more than one
            waiting = itertools.chain(first_two, group)  # noqa: B031 (it goes on where it was)
            if thread_safe and threads > 1 and len(first_two) > 1:
                yield from executor.in_order(waiting)
            else:  # each job shares its compiled agents' games among the threads
                yield from ((job, job(threads)) for job in waiting)
