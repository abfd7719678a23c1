"""What an evaluation reports, and the running totals behind it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np

from gravity_env.agents.agent import Agent
from gravity_env.arena import statistics
from gravity_env.arena.matches import Matchup, Results
from gravity_env.engine.interface import NOBODY, Array
from gravity_env.games.game import Game
from gravity_env.games.stamp import rules_of
from gravity_env.solver import optimum

MAX_TRUNCATED_SHARE = 0.005  # with more, the win rate is not comparable with the optimum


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
    wins_by: dict[str, int]  # by way of winning
    losses_by: dict[str, int]
    truncations: int
    length: dict[str, Any]  # its unit, mean and median
    pairing_gain: float | None  # how many times as many unpaired games would be as precise
    opponent_sha256: list[str | None]  # for each other seat, if it holds a checkpoint
    optimum: float | None  # the best possible win rate, if the solver has a table for it
    share_of_optimum: float | None  # none if many games were truncated: the optimum has no cap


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

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def training_of(agents: Iterable[Agent]) -> dict[str, dict[str, Any]]:
    """`trained_with` by name, for those that play other rules than they learnt."""
    return {agent.name: dict(agent.trained_with) for agent in agents if agent.trained_with}


class Tally:
    """Totals for the first agent of a matchup. Its size does not grow with the number of games."""

    def __init__(self, matchup: Matchup):
        self.game = matchup.game
        self.field = matchup.agents[1:]
        names = [agent.name for agent in self.field]
        self.opponent = names[0] if len(set(names)) == 1 else "+".join(names)
        self.seats = matchup.seatings().argmin(axis=1)
        self.deals_by_wins = np.zeros(len(self.seats) + 1, np.int64)
        self.wins_by_seat, self.wins_by_order = np.zeros((2, self.game.num_players), np.int64)
        self.wins_by, self.losses_by = np.zeros((2, len(self.game.ways_to_win)), np.int64)
        self.lengths: Counter[int] = Counter()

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
        return won.sum(axis=1)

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
        alike = all(agent is self.field[0] for agent in self.field)
        best = optimum(self.game, self.field[0]) if alike else None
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
            wins_by=dict(zip(self.game.ways_to_win, self.wins_by.tolist(), strict=True)),
            losses_by=dict(zip(self.game.ways_to_win, self.losses_by.tolist(), strict=True)),
            truncations=truncations,
            length={
                "unit": self.game.length_unit,
                "mean": float(lengths @ counts / games),
                "median": int(lengths[np.searchsorted(counts.cumsum(), games / 2)]),
            },
            pairing_gain=self.unpaired_variance() / estimate.variance or None,
            opponent_sha256=[agent.digest for agent in self.field],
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

    def to_dict(self) -> dict[str, Any]:
        """The first agent's evaluation, with the keys `compared_with` and `differences` added."""
        data = asdict(self)
        return data["first"] | {"compared_with": data["second"], "differences": data["differences"]}
