"""What an evaluation reports, and the running totals behind it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field, replace
from statistics import fmean
from typing import Any, Self

import numpy as np

from gravity_env.agents.agent import Agent
from gravity_env.agents.replies import ReplyCounts
from gravity_env.arena import statistics
from gravity_env.arena.matches import JobResults, Matchup, members_of
from gravity_env.engine.interface import NOBODY, Array
from gravity_env.envs.seats import Pool
from gravity_env.games.game import Game
from gravity_env.games.stamp import stamp_fields
from gravity_env.solver import optimum

MAX_TRUNCATED_SHARE = 0.005  # with more, the win rate is not comparable with the optimum


@dataclass
class TableResult:
    """The games in which the same agents sat in the same order."""

    seats: list[str]  # the agents' names in turn order, starting with the evaluated agent
    games: int
    wins: list[int]  # for each of `seats`


@dataclass
class Result:
    """An agent's games against one opponent. A truncated game counts as played and not won."""

    opponent: str
    games: int
    deals: int  # sets of throws, each played in every distinct seating
    wins: int
    win_rate: float
    interval: tuple[float, float]  # 95%
    by_seat: list[float]  # the win rate in each seat
    by_turn_order: list[float]  # the win rate when it moves first, second, ... in the game
    by_table: list[TableResult]  # by who sat where
    wins_by: dict[str, int]  # by way of winning
    losses_by: dict[str, int]
    truncations: int
    length: dict[str, Any]  # its unit, mean and median
    pairing_gain: float | None  # how many times as many unpaired games would be as precise
    opponent_sha256: list[str | None]  # of the checkpoint in each other seat, or in its pool
    optimum: float | None  # the best possible win rate, if the solver has a table for it
    share_of_optimum: float | None  # `None` if many games were truncated: the optimum has no cap


@dataclass
class Overall:
    """A win rate, or a difference of two, over all the opponents."""

    mean: float  # each opponent counts the same
    worst: float
    worst_opponent: str
    worst_interval: tuple[float, float]  # 95%, against that opponent

    @classmethod
    def of(cls, figures: Sequence[tuple[str, float, tuple[float, float]]]) -> Self:
        """Summarise a tuple for each opponent: its name, the figure, and the figure's interval."""
        opponent, worst, interval = min(figures, key=lambda figure: figure[1])
        return cls(fmean(value for _, value, _ in figures), worst, opponent, interval)


@dataclass
class Evaluation:
    """One agent's results against each opponent."""

    agent: str
    sha256: str | None  # of the agent's file, if it has one
    observation: str | None
    game: str
    environment_version: int
    options: dict[str, Any]
    seed: int
    results: list[Result] = field(default_factory=list)  # one for each opponent
    # By name, for the agent and its opponents: the rule options that differed in their training.
    trained_with: dict[str, dict[str, Any]] = field(default_factory=dict)
    # By name, for those of them that answer in words: how well they kept to the notation.
    replies: dict[str, ReplyCounts] = field(default_factory=dict)

    @classmethod
    def start(cls, agent: Agent, game: Game, seed: int, others: Iterable[Agent] = ()) -> Self:
        """An evaluation of `agent` with no results yet. `others` are its opponents."""
        return cls(
            agent=agent.name,
            sha256=agent.digest,
            observation=agent.observation,
            **stamp_fields(game),
            seed=int(seed),
            trained_with=training_of([agent, *others]),
        )

    @property
    def overall(self) -> Overall:
        """The mean and the worst of the win rates."""
        return Overall.of(
            [(result.opponent, result.win_rate, result.interval) for result in self.results]
        )

    def to_dict(self) -> dict[str, Any]:
        """What `gravity evaluate --json` prints."""
        return asdict(self) | {"overall": asdict(self.overall)}


def training_of(agents: Iterable[Agent]) -> dict[str, dict[str, Any]]:
    """Each agent's `trained_with` by name, for the agents that were trained on other rules."""
    return {agent.name: dict(agent.trained_with) for agent in agents if agent.trained_with}


@contextmanager
def counting_replies(agents: Iterable[Agent]) -> Iterator[dict[str, ReplyCounts]]:
    """Count the replies that the agents which answer in words give during a `with` block.

    The yielded dict is filled when the block ends, with the counts by agent's name.
    """
    names = {agent.reply_log: agent.name for agent in agents if agent.reply_log}
    before = {log: replace(log.counts) for log in names}
    counted: dict[str, ReplyCounts] = {}
    with ExitStack() as runs:
        for log in names:
            runs.enter_context(log.run())
        yield counted
    for log, name in names.items():
        counted[name] = counted.get(name, ReplyCounts()) + log.counts - before[log]


def name_of(seat: Agent | Pool) -> str:
    """An agent's name, or for a pool those of its agents, each with its weight."""
    if isinstance(seat, Agent):
        return seat.name
    shares = [
        f"{agent.name} {100 * weight:.3g}%"
        for agent, weight in zip(seat.agents, seat.weights, strict=True)
    ]
    return f"pool({', '.join(shares)})"


class Tally:
    """Running totals for a matchup's first agent. They do not grow with the number of games."""

    def __init__(self, matchup: Matchup):
        self.game = matchup.game
        self.lineup = matchup.agents[1:]
        self.members = matchup.members
        names = [name_of(seat) for seat in self.lineup]
        self.opponent = names[0] if len(set(names)) == 1 else "+".join(names)
        self.agent_seats = matchup.seatings().argmin(axis=1)  # where agent 0 sits in each seating
        self.deals_by_wins = np.zeros(len(self.agent_seats) + 1, np.int64)
        self.wins_by_seat = np.zeros(self.game.num_players, np.int64)
        self.wins_by_order = np.zeros(self.game.num_players, np.int64)
        self.wins_by_reason = np.zeros(len(self.game.ways_to_win), np.int64)
        self.losses_by_reason = np.zeros(len(self.game.ways_to_win), np.int64)
        self.lengths: Counter[int] = Counter()  # how many games had each length
        # A table is a tuple of indices into `members`, in turn order from the agent. Its outcomes
        # are the wins of each of those members, and then the truncations.
        self.outcomes_by_table: dict[tuple[int, ...], Array] = {}

    def add(self, results: JobResults) -> Array:
        """Count some deals, and return the agent's wins in each."""
        won = results.winner == 0
        lost = ~won & (results.winner != NOBODY)
        np.add.at(self.deals_by_wins, won.sum(axis=1), 1)
        np.add.at(self.wins_by_reason, results.reason[won], 1)
        np.add.at(self.losses_by_reason, results.reason[lost], 1)

        deals, seatings = won.nonzero()
        seats = self.agent_seats[seatings]
        np.add.at(self.wins_by_seat, seats, 1)
        places = (seats - results.first_mover[deals]) % self.game.num_players
        np.add.at(self.wins_by_order, places, 1)

        self.lengths.update(results.length.ravel().tolist())
        self._count_by_table(results)
        return won.sum(axis=1)

    def _count_by_table(self, results: JobResults) -> None:
        """Add the games to `outcomes_by_table`."""
        players = self.game.num_players
        # For each seating, the seats in turn order from the agent's.
        turn_order = (self.agent_seats[:, None] + np.arange(players)) % players
        tables = np.take_along_axis(results.seated, turn_order[None], axis=2).reshape(-1, players)
        places = (results.winning_seat - self.agent_seats) % players
        outcomes = np.where(results.winning_seat == NOBODY, players, places).ravel()

        # One integer for each table lets `np.unique` group the games.
        codes = np.ravel_multi_index(tuple(tables.T), (len(self.members),) * players)
        _, first_games, table_of_game = np.unique(codes, return_index=True, return_inverse=True)
        counts = np.zeros((len(first_games), players + 1), np.int64)
        np.add.at(counts, (table_of_game, outcomes), 1)
        for table, count in zip(map(tuple, tables[first_games].tolist()), counts, strict=True):
            self.outcomes_by_table[table] = self.outcomes_by_table.get(table, 0) + count

    def _by_table(self) -> list[TableResult]:
        return [
            TableResult(
                seats=[self.members[index].name for index in table],
                games=int(outcomes.sum()),
                wins=outcomes[:-1].tolist(),
            )
            for table, outcomes in sorted(self.outcomes_by_table.items())
        ]

    def estimate(self) -> statistics.Estimate:
        return statistics.win_rate(self.deals_by_wins)

    def unpaired_variance(self) -> float:
        """The variance that the win rate would have if every game had its own throws."""
        rate = self.estimate().value
        return rate * (1 - rate) / self.lengths.total()

    def result(self) -> Result:
        estimate = self.estimate()
        games = self.lengths.total()
        truncations = games - int(self.wins_by_reason.sum() + self.losses_by_reason.sum())
        games_per_seat = games / self.game.num_players  # and per place in the turn order
        lengths, counts = np.array(sorted(self.lengths.items())).T
        opponents = self.members[1:]
        best_rate = optimum(self.game, opponents[0]) if len(opponents) == 1 else None
        is_comparable = truncations <= MAX_TRUNCATED_SHARE * games
        return Result(
            opponent=self.opponent,
            games=games,
            deals=int(self.deals_by_wins.sum()),
            wins=int(self.wins_by_reason.sum()),
            win_rate=estimate.value,
            interval=estimate.interval,
            by_seat=(self.wins_by_seat / games_per_seat).tolist(),
            by_turn_order=(self.wins_by_order / games_per_seat).tolist(),
            by_table=self._by_table(),
            wins_by=dict(zip(self.game.ways_to_win, self.wins_by_reason.tolist(), strict=True)),
            losses_by=dict(zip(self.game.ways_to_win, self.losses_by_reason.tolist(), strict=True)),
            truncations=truncations,
            length={
                "unit": self.game.length_unit,
                "mean": float(lengths @ counts / games),
                "median": int(lengths[np.searchsorted(counts.cumsum(), games / 2)]),
            },
            pairing_gain=self.unpaired_variance() / estimate.variance or None,
            opponent_sha256=[agent.digest for agent in members_of(self.lineup)],
            optimum=best_rate,
            share_of_optimum=estimate.value / best_rate if best_rate and is_comparable else None,
        )


@dataclass
class Difference:
    """The first agent's win rate minus the second's, against one opponent on the same throws."""

    opponent: str
    games: int  # of each agent
    difference: float
    interval: tuple[float, float]
    pairing_gain: float | None  # how many times as many unpaired games would be as precise

    @classmethod
    def of(cls, tallies: list[Tally], deals_by_wins: Array) -> Self:
        """The difference from both agents' tallies, and the count of deals by the wins of each."""
        estimate = statistics.difference(deals_by_wins)
        unpaired_variance = sum(tally.unpaired_variance() for tally in tallies)
        return cls(
            opponent=tallies[0].opponent,
            games=tallies[0].lengths.total(),
            difference=estimate.value,
            interval=estimate.interval,
            pairing_gain=unpaired_variance / estimate.variance or None,
        )


@dataclass
class Comparison:
    """Two agents' evaluations, and their differences."""

    first: Evaluation
    second: Evaluation
    differences: list[Difference]

    @property
    def overall(self) -> Overall:
        """The mean and the worst of the differences."""
        figures = [(entry.opponent, entry.difference, entry.interval) for entry in self.differences]
        return Overall.of(figures)

    def to_dict(self) -> dict[str, Any]:
        """The first agent's evaluation, with the second's and their differences added."""
        return self.first.to_dict() | {
            "compared_with": self.second.to_dict(),
            "differences": [asdict(difference) for difference in self.differences],
            "overall_difference": asdict(self.overall),
        }
