"""`grade`: the chance of winning that an agent gives away, measured against perfect play.

A decision's *regret* is the value of the best action less that of the one played. A game's regrets
add up, on average, to the optimum less the agent's win rate, and they hold far less luck than its
result does.
"""

import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, cast

import numpy as np
import scipy

from gravity_env.agents.agent import Agent
from gravity_env.agents.registry import AgentLike, game_for, make_agent
from gravity_env.arena import statistics
from gravity_env.arena.evaluation import DEFAULT_GAMES, Progress
from gravity_env.arena.matches import MAX_GAMES, Matchup, run_jobs
from gravity_env.arena.regrets import GradedJob, Mistake, Regrets, worst_of
from gravity_env.arena.results import training_of
from gravity_env.envs.seeding import derive_seed
from gravity_env.envs.threads import checked_threads
from gravity_env.errors import whole_number
from gravity_env.games.game import Game
from gravity_env.solver import Solution, load_solution
from gravity_env.solver.agents import Equilibrium

MAX_BLUNDERS = 1000


@dataclass
class Regret:
    """The chance of winning given away. Decisions with one legal action are not counted."""

    decisions: int
    per_game: float
    per_decision: float


@dataclass
class Blunder:
    """A decision that gave away much of the chance to win."""

    position: dict[str, Any]  # as `reset` takes it
    action: int
    best_action: int
    regret: float
    action_values: dict[int, float]  # the chance to win after each legal action


@dataclass
class Grade:
    """What `grade` reports: an agent's decisions beside those of perfect play."""

    agent: str
    sha256: str | None
    observation: str | None
    game: str
    environment_version: int
    options: dict[str, Any]
    seed: int
    opponent: str
    games: int
    optimum: float  # the win rate of perfect play
    regret: Regret
    by_kind: dict[str, Regret]  # by the kind of decision
    lost_to_cap: float  # per game: the chances that truncated games still had
    win_rate: float  # the optimum, less the regret and what the cap took
    interval: tuple[float, float]
    counted_win_rate: float  # in the same games, as `evaluate` would give it
    counted_interval: tuple[float, float]
    times_fewer_games: float | None  # than counting needs, for the same precision
    blunders: list[Blunder]  # the costliest first
    trained_with: dict[str, dict[str, Any]] = field(default_factory=dict)  # as in an `Evaluation`

    def to_dict(self) -> dict[str, Any]:
        """What `gravity grade --json` prints."""
        return asdict(self)


def grade(
    agent: AgentLike,
    game: Game | str | None = None,
    against: str | None = None,
    *,
    games: int = DEFAULT_GAMES,
    seed: int = 0,
    blunders: int = 3,
    table: str | Path | None = None,
    threads: int | None = None,
    trust: bool = False,
    progress: Progress | None = None,
) -> Grade:
    """Play `agent` in every seat, and compare each of its decisions with the best.

    Args:
        against: an opponent that the game is solved against; see `solve`.
        blunders: how many of the worst decisions to report.
        table: a file that `solve` wrote, in place of the table that would be found.

    The other arguments are those of `evaluate`.
    """
    game, dice = game_for([agent], game, trust=trust), derive_seed(seed, "evaluation")
    games, threads = whole_number("games", games, 1, MAX_GAMES), checked_threads(threads)
    blunders = whole_number("blunders", blunders, 0, MAX_BLUNDERS)
    solution = load_solution(game, against, table)
    player = make_agent(agent, game, seed, trust)
    matchup = Matchup(game, [player, *[_opponent(solution)] * (game.num_players - 1)])

    deals, size = range(matchup.deals_for(games)), matchup.deals_per_job()
    jobs = (
        GradedJob(matchup, dice, deals[start : start + size], solution=solution, blunders=blunders)
        for start in deals[::size]
    )
    ledger = _Ledger(solution, blunders)
    for _, regrets in run_jobs(jobs, threads):
        ledger.add(cast(Regrets, regrets))
        if progress:
            progress(solution.against, ledger.games, len(deals) * game.num_players)
    return ledger.grade(player, int(seed))


def _opponent(solution: Solution) -> Agent:
    if solution.against == "equilibrium":
        return Equilibrium(solution)
    return make_agent(solution.against, solution.game)


class _Ledger:
    """Running totals, whose size does not grow with the number of games."""

    def __init__(self, solution: Solution, blunders: int):
        self.solution, self.blunders, self.seats = solution, blunders, solution.game.num_players
        self.decisions, self.regrets = np.zeros((2, len(solution.problem.kinds)))
        self.deals_by_wins = np.zeros(self.seats + 1, np.int64)
        self.games, self.lost_to_cap, self.squares = 0, 0.0, 0.0
        self.worst: list[Mistake] = []

    def add(self, played: Regrets) -> None:
        choices, games = played.choices, len(played.won)
        np.add.at(self.decisions, choices["kind"], 1)
        np.add.at(self.regrets, choices["kind"], choices["regret"])
        np.add.at(self.deals_by_wins, played.won.reshape(-1, self.seats).sum(axis=1), 1)
        lost = np.bincount(choices["game"], choices["regret"], games) + played.lost_to_cap
        self.squares += float((lost.reshape(-1, self.seats).mean(axis=1) ** 2).sum())
        self.lost_to_cap += float(played.lost_to_cap.sum())
        self.games += games
        self.worst = worst_of(self.worst + played.worst, self.blunders)

    def estimate(self) -> statistics.Estimate:
        """Student's interval over deals, widened by what the table leaves open."""
        deals = self.games // self.seats
        lost = (float(self.regrets.sum()) + self.lost_to_cap) / self.games
        variance, reach = 0.0, 1.0
        if deals > 1:
            variance = max(0.0, self.squares / deals - lost**2) / (deals - 1)
            quantile = scipy.special.stdtrit(deals - 1, (1 + statistics.CONFIDENCE) / 2)
            reach = quantile * math.sqrt(variance) + self.solution.table.gap / 2
        rate = self.solution.value - lost
        # Deals without regret have no spread. By the rule of three, a few might have lost it all.
        unseen = 0.0 if lost else 3 / deals * self.solution.value
        value, low, high = np.clip([rate, rate - reach - unseen, rate + reach], 0, 1).tolist()
        return statistics.Estimate(value, low, high, variance)

    def grade(self, agent: Agent, seed: int) -> Grade:
        solution, game = self.solution, self.solution.game
        estimate, counted = self.estimate(), statistics.win_rate(self.deals_by_wins)
        by_kind = map(self._regret, self.decisions, self.regrets)
        return Grade(
            agent=agent.name,
            sha256=agent.digest,
            trained_with=training_of([agent]),
            observation=agent.observation,
            game=game.name,
            environment_version=game.version,
            options=game.stored_options(),
            seed=seed,
            opponent=solution.against,
            games=self.games,
            optimum=solution.value,
            regret=self._regret(self.decisions.sum(), self.regrets.sum()),
            by_kind=dict(zip(solution.problem.kinds, by_kind, strict=True)),
            lost_to_cap=self.lost_to_cap / self.games,
            win_rate=estimate.value,
            interval=estimate.interval,
            counted_win_rate=counted.value,
            counted_interval=counted.interval,
            times_fewer_games=counted.variance / estimate.variance if estimate.variance else None,
            blunders=[self._blunder(mistake) for mistake in self.worst],
        )

    def _regret(self, decisions: float, total: float) -> Regret:
        return Regret(int(decisions), float(total / self.games), float(total / max(decisions, 1)))

    def _blunder(self, mistake: Mistake) -> Blunder:
        values = self.solution.action_values(mistake.state)
        best = max(values, key=values.__getitem__)
        return Blunder(mistake.state.to_dict(), mistake.action, best, float(mistake.regret), values)
