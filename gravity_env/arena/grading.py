"""`grade`: the chance of winning that an agent gives away, measured against perfect play.

A decision's *regret* is the value of the best action minus that of the one played. On average, a
game's regrets add up to the optimum minus the agent's win rate, and they hold far less luck than
the game's result does. Where perfect play is not known, a strong agent's values give an estimate.
"""

import copy
import math
import warnings
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, cast, overload

import numpy as np
import scipy

from gravity_env.agents.agent import Agent
from gravity_env.agents.references import AgentReference
from gravity_env.agents.registry import AgentLike, make_agent, resolve, resolve_with_game
from gravity_env.agents.replies import ReplyCounts
from gravity_env.arena import statistics
from gravity_env.arena.evaluation import DEFAULT_GAMES, Progress
from gravity_env.arena.findings import Blunder, Findings, ThemeRegret
from gravity_env.arena.judges import AgentJudge, ExactJudge, Judge, who_judges
from gravity_env.arena.matches import GAMES_PER_SLOW_JOB, MAX_GAMES, Matchup, run_jobs
from gravity_env.arena.regrets import GradedDecisions, GradedGames, GradedJob
from gravity_env.arena.results import counting_replies, training_of
from gravity_env.envs.seeding import derive_seed
from gravity_env.envs.threads import checked_threads
from gravity_env.errors import GravityWarning, InputError, whole_number
from gravity_env.games.game import Game
from gravity_env.games.stamp import stamp_fields
from gravity_env.games.state import States
from gravity_env.records.positions import MAX_POSITIONS, Positions, Provenance
from gravity_env.solver import Solution, load_solution
from gravity_env.solver.agents import Equilibrium
from gravity_env.storage.files import reserved

MAX_BLUNDERS = 1000


@dataclass
class Regret:
    """The chance of winning given away. Decisions with one legal action are not counted."""

    decisions: int
    per_game: float
    per_decision: float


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
    by_theme: dict[str, ThemeRegret]  # the costliest first
    unnamed_share: float  # the part of the regret that no theme names
    lost_to_cap: float  # per game: the chances that truncated games still had
    win_rate: float  # the optimum, minus the regret per game and `lost_to_cap`
    interval: tuple[float, float]
    counted_win_rate: float  # in the same games, as `evaluate` would give it
    counted_interval: tuple[float, float]
    # How many times as many games counting wins would need, to be as precise as `win_rate`.
    times_fewer_games: float | None
    blunders: list[Blunder]  # the costliest first
    trained_with: dict[str, dict[str, Any]] = field(default_factory=dict)  # as in an `Evaluation`
    estimate: bool = False  # true only in an `EstimatedGrade`
    replies: dict[str, ReplyCounts] = field(default_factory=dict)  # as in an `Evaluation`

    def to_dict(self) -> dict[str, Any]:
        """What `gravity grade --json` prints."""
        return asdict(self)


@dataclass
class EstimatedGrade:
    """What `grade` reports with a `judge`: an agent's decisions as another agent sees them."""

    agent: str
    sha256: str | None
    observation: str | None
    game: str
    environment_version: int
    options: dict[str, Any]
    seed: int
    opponent: str
    games: int
    judge: str
    judge_sha256: str | None
    regret: Regret
    regret_interval: tuple[float, float] | None  # of `per_game`; it leaves out the judge's errors
    by_kind: dict[str, Regret]
    by_theme: dict[str, ThemeRegret]
    unnamed_share: float
    counted_win_rate: float
    counted_interval: tuple[float, float]
    blunders: list[Blunder]
    trained_with: dict[str, dict[str, Any]]
    estimate: bool = True
    replies: dict[str, ReplyCounts] = field(default_factory=dict)  # as in an `Evaluation`

    def to_dict(self) -> dict[str, Any]:
        """What `gravity grade --judge JUDGE --json` prints."""
        return asdict(self)


@overload
def grade(
    agent: AgentLike,
    game: Game | str | None = None,
    against: str | None = None,
    *,
    games: int = DEFAULT_GAMES,
    seed: int = 0,
    blunders: int = 3,
    themes: bool = True,
    table: str | Path | None = None,
    threads: int | None = None,
    trust: bool = False,
    progress: Progress | None = None,
    save_positions: str | Path | None = None,
    judge: None = None,
) -> Grade: ...
@overload
def grade(
    agent: AgentLike,
    game: Game | str | None = None,
    against: AgentLike = None,
    *,
    games: int = DEFAULT_GAMES,
    seed: int = 0,
    blunders: int = 3,
    themes: bool = True,
    table: str | Path | None = None,
    threads: int | None = None,
    trust: bool = False,
    progress: Progress | None = None,
    save_positions: str | Path | None = None,
    judge: str | Path | Agent | AgentReference,
) -> EstimatedGrade: ...
def grade(
    agent: AgentLike,
    game: Game | str | None = None,
    against: AgentLike = None,
    *,
    games: int = DEFAULT_GAMES,
    seed: int = 0,
    blunders: int = 3,
    themes: bool = True,
    table: str | Path | None = None,
    threads: int | None = None,
    trust: bool = False,
    progress: Progress | None = None,
    save_positions: str | Path | None = None,
    judge: AgentLike = None,
) -> EstimatedGrade | Grade:
    """Play `agent` in every seat, and compare each of its decisions with the best.

    Args:
        against: an opponent that the game is solved against; see `solve`. With a `judge` it is
            any agent, and by default the game's usual bot.
        blunders: how many of the worst decisions to report.
        themes: whether to name the mistakes by theme, which can take over half of the time.
        table: a file that `solve` wrote, in place of the table that would be found.
        judge: an agent with `action_values`, such as `champion`, to take the place of the solver.
            Then any rules can be graded, and the result is an `EstimatedGrade`.
        save_positions: a new file for the graded decisions, which `read_positions` reads.

    The other arguments are those of `evaluate`.
    """
    (agent_reference, judge_reference), game = resolve_with_game([agent, judge], game, trust)
    dice_seed = derive_seed(seed, "evaluation")
    games = whole_number("games", games, 1, MAX_GAMES)
    threads = checked_threads(threads)
    blunders = whole_number("blunders", blunders, 0, MAX_BLUNDERS)

    tally: _ExactTally | _EstimatedTally
    if judge is None:
        tally = _ExactTally(solution_or_advice(game, against, table), blunders)
    elif table is None:
        opponent = resolve(game.usual_bot if against is None else against, trust).load(game, seed)
        tally = _EstimatedTally(judge_reference.load(game, seed), opponent, blunders)
    else:
        raise InputError("Give a table for an exact grade, or a judge for an estimate; not both.")

    player = agent_reference.load(game, seed)
    # An agent that is its own opponent needs a seat that can be told from the others.
    seated = copy.copy(player) if player is tally.opponent else player
    matchup = Matchup(game, [seated, *[tally.opponent] * (game.num_players - 1)])

    deals = range(matchup.deals_for(games))
    if tally.judge.slow:
        deals_per_job = matchup.deals_for(GAMES_PER_SLOW_JOB)
    else:
        deals_per_job = matchup.deals_per_job()
    jobs = (
        GradedJob(
            matchup,
            dice_seed,
            deals[start : start + deals_per_job],
            judge=tally.judge,
            blunders=blunders,
            names_themes=themes,
            keeps_positions=bool(save_positions),
        )
        for start in deals[::deals_per_job]
    )

    with reserved(save_positions) if save_positions else nullcontext() as path:
        with counting_replies([tally.opponent, player]) as replies:
            for _, graded_games in run_jobs(jobs, threads if tally.judge.thread_safe else 1):
                tally.add(cast(GradedGames, graded_games))
                if progress:
                    progress(tally.opponent.name, tally.games, len(deals) * game.num_players)
        report = tally.grade(player, int(seed))
        report.replies = replies
        if path:
            _kept_positions(tally.kept, report).save(path)
    return report


def _kept_positions(kept: list[GradedDecisions], report: EstimatedGrade | Grade) -> Positions:
    """Join the graded decisions into `Positions`, up to as many as a file may hold."""
    if not kept:
        raise InputError(f"{report.agent} never had a choice, so there are no positions to save.")
    if report.regret.decisions > MAX_POSITIONS:
        warnings.warn(
            f"Only the first {MAX_POSITIONS:,} of the {report.regret.decisions:,} decisions are "
            "saved, which is the most that a file may hold.",
            GravityWarning,
            stacklevel=3,
        )
    provenance = Provenance(
        opponent=report.opponent,
        estimate=report.estimate,
        judge=report.judge if isinstance(report, EstimatedGrade) else None,
        played_by=[report.agent],
    )
    return Positions(
        states=States.concatenate(part.states for part in kept)[:MAX_POSITIONS],
        values=np.concatenate([part.values for part in kept])[:MAX_POSITIONS],
        themes=[names for part in kept for names in part.themes][:MAX_POSITIONS],
        played=np.concatenate([part.played for part in kept])[:MAX_POSITIONS],
        provenance=provenance,
    )


def solution_or_advice(game: Game, against: str | None, table: str | Path | None) -> Solution:
    """Like `load_solution`, but if there is no solution, the error suggests agents as judges."""
    try:
        return load_solution(game, against, table)
    except InputError as error:
        if table is not None:
            raise
        raise InputError(
            f"{error} For an estimate that needs no table, pass --judge (in Python, judge=). "
            f"{who_judges(game)}"
        ) from None


def opponent_of(solution: Solution) -> Agent:
    """The agent that a solution is against."""
    if solution.against == "equilibrium":
        return Equilibrium(solution)
    return make_agent(solution.against, solution.game)


class _GradeTally:
    """The running totals of one grade, and the decisions that are kept for `save_positions`.

    A game's *loss* is the sum of its regrets, plus the chance that was left if it was truncated.
    """

    def __init__(self, judge: Judge, opponent: Agent, blunders: int):
        self.judge = judge
        self.opponent = opponent
        self.num_players = judge.game.num_players
        self.decisions = np.zeros(len(judge.kinds))  # by kind of decision
        self.regrets = np.zeros(len(judge.kinds))  # by kind of decision
        self.deals_by_wins = np.zeros(self.num_players + 1, np.int64)
        self.games = 0
        self.lost_to_cap = 0.0
        self.sum_of_squares = 0.0  # of each deal's mean loss
        self.findings = Findings(blunders)
        self.kept: list[GradedDecisions] = []

    def add(self, played: GradedGames) -> None:
        if self.decisions.sum() < MAX_POSITIONS:
            self.kept += played.kept

        choices = played.choices
        games = len(played.won)
        np.add.at(self.decisions, choices["kind"], 1)
        np.add.at(self.regrets, choices["kind"], choices["regret"])

        # A deal has one game for each seat of the agent, and those games are next to each other.
        wins_by_deal = played.won.reshape(-1, self.num_players).sum(axis=1)
        np.add.at(self.deals_by_wins, wins_by_deal, 1)
        loss_by_game = np.bincount(choices["game"], choices["regret"], games) + played.lost_to_cap
        loss_by_deal = loss_by_game.reshape(-1, self.num_players).mean(axis=1)
        self.sum_of_squares += float((loss_by_deal**2).sum())

        self.lost_to_cap += float(played.lost_to_cap.sum())
        self.games += games
        self.findings.merge(played.findings)

    def loss(self) -> tuple[float, float, float]:
        """A game's mean loss, the variance of that mean, and half the width of its t interval."""
        deals = self.games // self.num_players
        mean_loss = (float(self.regrets.sum()) + self.lost_to_cap) / self.games
        if deals == 1:
            return mean_loss, 0.0, math.inf
        variance = max(0.0, self.sum_of_squares / deals - mean_loss**2) / (deals - 1)
        quantile = scipy.special.stdtrit(deals - 1, (1 + statistics.CONFIDENCE) / 2)
        return mean_loss, variance, float(quantile) * math.sqrt(variance)

    def shared_fields(self, agent: Agent, seed: int) -> dict[str, Any]:
        """The fields that both kinds of grade have."""
        game = self.judge.game
        counted = statistics.win_rate(self.deals_by_wins)
        by_kind = map(self._regret, self.decisions, self.regrets)
        return {
            "agent": agent.name,
            "sha256": agent.digest,
            "observation": agent.observation,
            **stamp_fields(game),
            "seed": seed,
            "opponent": self.opponent.name,
            "games": self.games,
            "regret": self._regret(self.decisions.sum(), self.regrets.sum()),
            "by_kind": dict(zip(self.judge.kinds, by_kind, strict=True)),
            "counted_win_rate": counted.value,
            "counted_interval": counted.interval,
            **self.findings.report_fields(),
        }

    def _regret(self, decisions: float, total: float) -> Regret:
        return Regret(int(decisions), float(total / self.games), float(total / max(decisions, 1)))


class _ExactTally(_GradeTally):
    """The totals of a grade against a solved table."""

    def __init__(self, solution: Solution, blunders: int):
        super().__init__(ExactJudge(solution), opponent_of(solution), blunders)
        self.solution = solution

    def grade(self, agent: Agent, seed: int) -> Grade:
        """The exact grade. Its interval is widened by the gap between the table's bounds."""
        mean_loss, variance, half_width = self.loss()
        optimum = self.solution.value
        rate = optimum - mean_loss
        half_width += self.solution.table.gap / 2

        # With no loss at all, the sample has no spread. By the rule of three, a fraction of up to
        # 3 / deals might still lose the whole optimum.
        deals = self.games // self.num_players
        unseen_loss = 0.0 if mean_loss else 3 / deals * optimum
        unclipped = [rate, rate - half_width - unseen_loss, rate + half_width]
        win_rate, low, high = np.clip(unclipped, 0, 1).tolist()

        counted = statistics.win_rate(self.deals_by_wins)
        return Grade(
            **self.shared_fields(agent, seed),
            trained_with=training_of([agent]),
            optimum=optimum,
            lost_to_cap=self.lost_to_cap / self.games,
            win_rate=win_rate,
            interval=(low, high),
            times_fewer_games=counted.variance / variance if variance else None,
        )


class _EstimatedTally(_GradeTally):
    """The totals of a grade by an agent's values."""

    def __init__(self, judge: Agent, opponent: Agent, blunders: int):
        super().__init__(AgentJudge(judge), opponent, blunders)
        self.judge_agent = judge

    def grade(self, agent: Agent, seed: int) -> EstimatedGrade:
        mean_loss, variance, half_width = self.loss()
        interval = (max(0.0, mean_loss - half_width), mean_loss + half_width) if variance else None
        return EstimatedGrade(
            **self.shared_fields(agent, seed),
            trained_with=training_of([agent, self.opponent, self.judge_agent]),
            judge=self.judge_agent.name,
            judge_sha256=self.judge_agent.digest,
            regret_interval=interval,
        )
