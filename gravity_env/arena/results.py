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
from gravity_env.arena.matches import Matchup, Results, members_of
from gravity_env.engine.interface import NOBODY, Array
from gravity_env.envs.seats import Pool
from gravity_env.games.game import Game
from gravity_env.games.stamp import rules_of
from gravity_env.solver import optimum

MAX_TRUNCATED_SHARE = 0.005  # with more, the win rate is not comparable with the optimum


@dataclass
class TableResult:
    """The games in which the same agents sat in the same order."""

    seats: list[str]  # their names in turn order, from the agent that is evaluated
    games: int
    wins: list[int]  # for each of `seats`


@dataclass
class Result:
    """An agent's games against one opponent. A truncated game is played and not won."""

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
    share_of_optimum: float | None  # none if many games were truncated: the optimum has no cap


@dataclass
class Overall:
    """A win rate, or a difference of two, over all the opponents."""

    mean: float  # each opponent counts the same
    worst: float
    worst_opponent: str
    worst_interval: tuple[float, float]  # 95%, against that opponent

    @classmethod
    def of(cls, figures: Sequence[tuple[str, float, tuple[float, float]]]) -> Self:
        """From each opponent's name, the figure against it, and that figure's interval."""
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
    # By agent, its opponents too: the rule options that were otherwise in its training.
    trained_with: dict[str, dict[str, Any]] = field(default_factory=dict)
    # By agent, its opponents too: how those that answer in words kept to the notation.
    replies: dict[str, ReplyCounts] = field(default_factory=dict)

    @classmethod
    def start(cls, agent: Agent, game: Game, seed: int, others: Iterable[Agent] = ()) -> Self:
        """One with no results yet."""
        return cls(
            agent=agent.name,
            sha256=agent.digest,
            observation=agent.observation,
            **rules_of(game),
            seed=int(seed),
            trained_with=training_of([agent, *others]),
        )

    @property
    def overall(self) -> Overall:
        """The mean and the worst of the win rates."""
        return Overall.of([(one.opponent, one.win_rate, one.interval) for one in self.results])

    def to_dict(self) -> dict[str, Any]:
        """What `gravity evaluate --json` prints."""
        return asdict(self) | {"overall": asdict(self.overall)}


def training_of(agents: Iterable[Agent]) -> dict[str, dict[str, Any]]:
    """`trained_with` by name, for those that play other rules than they learnt."""
    return {agent.name: dict(agent.trained_with) for agent in agents if agent.trained_with}


@contextmanager
def counting_replies(agents: Iterable[Agent]) -> Iterator[dict[str, ReplyCounts]]:
    """One run of some agents. At its end the dict counts, by name, the replies of any in words."""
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
    shares = zip(seat.agents, seat.weights, strict=True)
    return f"pool({', '.join(f'{agent.name} {100 * weight:.3g}%' for agent, weight in shares)})"


class Tally:
    """Totals for the first agent of a matchup. Its size does not grow with the number of games."""

    def __init__(self, matchup: Matchup):
        self.game = matchup.game
        self.field = matchup.agents[1:]
        self.members = matchup.members
        names = [name_of(seat) for seat in self.field]
        self.opponent = names[0] if len(set(names)) == 1 else "+".join(names)
        self.seats = matchup.seatings().argmin(axis=1)
        self.deals_by_wins = np.zeros(len(self.seats) + 1, np.int64)
        self.wins_by_seat, self.wins_by_order = np.zeros((2, self.game.num_players), np.int64)
        self.wins_by, self.losses_by = np.zeros((2, len(self.game.ways_to_win)), np.int64)
        self.lengths: Counter[int] = Counter()
        # By the members in turn order from the agent: each one's wins, and then the truncations.
        self.outcomes_by_table: dict[tuple[int, ...], Array] = {}

    def add(self, results: Results) -> Array:
        """Count some deals, and return the agent's wins in each."""
        won = results.winner == 0
        lost = ~won & (results.winner != NOBODY)
        np.add.at(self.deals_by_wins, won.sum(axis=1), 1)
        np.add.at(self.wins_by, results.reason[won], 1)
        np.add.at(self.losses_by, results.reason[lost], 1)
        deals, seatings = won.nonzero()
        seats = self.seats[seatings]
        np.add.at(self.wins_by_seat, seats, 1)
        places = (seats - results.first_mover[deals]) % self.game.num_players
        np.add.at(self.wins_by_order, places, 1)
        self.lengths.update(results.length.ravel().tolist())
        self._count_by_table(results)
        return won.sum(axis=1)

    def _count_by_table(self, results: Results) -> None:
        players = self.game.num_players
        turn_order = (self.seats[:, None] + np.arange(players)) % players  # a row for each seating
        tables = np.take_along_axis(results.seated, turn_order[None], axis=2).reshape(-1, players)
        places = (results.winning_seat - self.seats) % players
        outcomes = np.where(results.winning_seat == NOBODY, players, places).ravel()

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
        truncations = games - int(self.wins_by.sum() + self.losses_by.sum())
        each = games / self.game.num_players  # in a seat, and in a place of the turn order
        lengths, counts = np.array(sorted(self.lengths.items())).T
        opponents = self.members[1:]
        best = optimum(self.game, opponents[0]) if len(opponents) == 1 else None
        is_comparable = truncations <= MAX_TRUNCATED_SHARE * games
        return Result(
            opponent=self.opponent,
            games=games,
            deals=int(self.deals_by_wins.sum()),
            wins=int(self.wins_by.sum()),
            win_rate=estimate.value,
            interval=estimate.interval,
            by_seat=(self.wins_by_seat / each).tolist(),
            by_turn_order=(self.wins_by_order / each).tolist(),
            by_table=self._by_table(),
            wins_by=dict(zip(self.game.ways_to_win, self.wins_by.tolist(), strict=True)),
            losses_by=dict(zip(self.game.ways_to_win, self.losses_by.tolist(), strict=True)),
            truncations=truncations,
            length={
                "unit": self.game.length_unit,
                "mean": float(lengths @ counts / games),
                "median": int(lengths[np.searchsorted(counts.cumsum(), games / 2)]),
            },
            pairing_gain=self.unpaired_variance() / estimate.variance or None,
            opponent_sha256=[agent.digest for agent in members_of(self.field)],
            optimum=best,
            share_of_optimum=estimate.value / best if best and is_comparable else None,
        )


@dataclass
class Difference:
    """The first agent's win rate less the second's, against one opponent and on the same throws."""

    opponent: str
    games: int  # of each agent
    difference: float
    interval: tuple[float, float]
    pairing_gain: float | None

    @classmethod
    def of(cls, tallies: list[Tally], deals_by_wins: Array) -> Self:
        estimate, first = statistics.difference(deals_by_wins), tallies[0]
        gain = sum(tally.unpaired_variance() for tally in tallies) / estimate.variance or None
        return cls(first.opponent, first.lengths.total(), estimate.value, estimate.interval, gain)


@dataclass
class Comparison:
    """Two agents' evaluations, and their differences."""

    first: Evaluation
    second: Evaluation
    differences: list[Difference]

    @property
    def overall(self) -> Overall:
        """The mean and the worst of the differences."""
        figures = [(one.opponent, one.difference, one.interval) for one in self.differences]
        return Overall.of(figures)

    def to_dict(self) -> dict[str, Any]:
        """The first agent's evaluation, with the second's and their differences added."""
        return self.first.to_dict() | {
            "compared_with": self.second.to_dict(),
            "differences": [asdict(difference) for difference in self.differences],
            "overall_difference": asdict(self.overall),
        }
