"""`examine`: an agent's regret on fixed positions whose values are known. No games are played."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from gravity_env.agents.agent import Agent
from gravity_env.agents.references import AgentReference
from gravity_env.agents.registry import AgentLike, resolve, resolve_with_game
from gravity_env.agents.replies import ReplyCounts
from gravity_env.arena import statistics
from gravity_env.arena.evaluation import Progress
from gravity_env.arena.executors import Threads
from gravity_env.arena.findings import Blunder, Findings, ThemeRegret
from gravity_env.arena.grading import MAX_BLUNDERS
from gravity_env.arena.matches import GAMES_PER_QUICK_JOB, GAMES_PER_SLOW_JOB
from gravity_env.arena.results import counting_replies, training_of
from gravity_env.engine.interface import Array
from gravity_env.envs.seeding import derive_seed
from gravity_env.envs.threads import checked_threads
from gravity_env.errors import InputError, whole_number
from gravity_env.games.game import Game
from gravity_env.games.mistakes import regrets_of
from gravity_env.games.stamp import stamp_fields
from gravity_env.games.state import States
from gravity_env.records.exams import is_exam, read_positions
from gravity_env.records.positions import Positions, game_in_file
from gravity_env.solver.problems import solver_of

NOISE_DRAWS = 16  # how many samples of the values' errors `noise_of` averages over


@dataclass
class MeanRegret:
    """The chance of winning given away, on average over some positions."""

    decisions: int
    per_decision: float
    interval: tuple[float, float] | None  # 95%, over the positions; `None` for fewer than two


@dataclass
class Examination:
    """What `examine` reports: an agent's decisions beside the best ones, on fixed positions."""

    agent: str
    sha256: str | None
    observation: str | None
    game: str
    environment_version: int
    options: dict[str, Any]
    seed: int
    exam: str | None  # the exam's name and version, if the positions are from a shipped exam
    positions_sha256: str | None
    opponent: str | None  # the agent that the values assume in the other seats
    estimate: bool  # false if the values are the solver's
    judge: str | None  # the agent that estimated the values
    noise: float | None  # the regret that the values' standard errors alone would give perfect play
    without_memory: bool  # true if the agent uses a memory, which a lone position cannot fill
    regret: MeanRegret
    by_kind: dict[str, MeanRegret]
    by_theme: dict[str, ThemeRegret]  # the costliest first
    unnamed_share: float  # the part of the regret that no theme names
    blunders: list[Blunder]  # the costliest first
    trained_with: dict[str, dict[str, Any]]
    replies: dict[str, ReplyCounts]  # as in an `Evaluation`
    # The positions, with the agent's own actions as `played`.
    answers: Positions = field(repr=False, compare=False)

    def less(self, other: "Examination") -> MeanRegret:
        """This agent's regret minus another's on the same positions, with the paired interval."""
        if not np.array_equal(self.answers.values, other.answers.values, equal_nan=True):
            raise InputError(
                f"{self.agent} and {other.agent} were examined on different positions, "
                "so their regrets cannot be paired."
            )
        return _mean_regret(_regrets(self.answers) - _regrets(other.answers), lower_limit=-1.0)

    def to_dict(self) -> dict[str, Any]:
        """What `gravity grade --positions exam --json` prints."""
        data = asdict(replace(self, answers=None))  # type: ignore[arg-type]
        del data["answers"]
        return data


def examine(
    agent: AgentLike,
    game: Game | str | None = None,
    positions: Positions | str | Path = "exam",
    *,
    seed: int = 0,
    blunders: int = 3,
    threads: int | None = None,
    trust: bool = False,
    progress: Progress | None = None,
) -> Examination:
    """Ask `agent` for its action in each of some fixed positions, and compare it with the best.

    >>> greedy, random = (examine(bot, "short") for bot in ("greedy", "random"))
    >>> greedy.less(random).interval[1] < 0
    True

    Args:
        game: by default the one that the agent was made for, or else that of the positions.
        positions: `exam` for the game's exam, a file, or what `read_positions` gave.
        seed: for an agent that chooses at random.
        blunders: how many of the worst decisions to report.

    The other arguments are those of `evaluate`.
    """
    rng = np.random.default_rng(derive_seed(seed, "evaluation"))
    threads = checked_threads(threads)
    findings = Findings(whole_number("blunders", blunders, 0, MAX_BLUNDERS))
    (reference,), positions = agents_and_positions([agent], game, positions, trust)
    states = positions.states
    player = reference.load(states.game, seed)

    with counting_replies([player]) as replies:
        keys = rng.integers(2**63, size=len(states))
        actions = _ask_for_actions(player, states, keys, threads, progress)
    regrets, _ = findings.add_decisions(states, positions.values, actions, positions.themes)
    provenance = positions.provenance.model_copy(update={"played_by": [player.name]})
    return Examination(
        agent=player.name,
        sha256=player.digest,
        observation=player.observation,
        **stamp_fields(states.game),
        seed=int(seed),
        exam=provenance.exam,
        positions_sha256=positions.sha256,
        opponent=provenance.opponent,
        estimate=provenance.estimate,
        judge=provenance.judge,
        noise=noise_of(positions),
        without_memory=player.memory_size > 0,
        regret=_mean_regret(regrets),
        by_kind={kind: _mean_regret(regrets[rows]) for kind, rows in _rows_by_kind(states).items()},
        **findings.report_fields(),
        trained_with=training_of([player]),
        replies=replies,
        answers=replace(positions, played=actions, provenance=provenance, sha256=None),
    )


def agents_and_positions(
    agents: Sequence[AgentLike],
    game: Game | str | None,
    positions: Positions | str | Path,
    trust: bool = False,
    options: dict[str, Any] | None = None,
) -> tuple[list[AgentReference], Positions]:
    """Resolve the agents as `resolve_with_game` does, and read the positions.

    If neither `game` nor an agent names the game, it is the game of the positions.
    """
    if isinstance(positions, Positions):
        positions_game = positions.states.game
        references, resolved_game = resolve_with_game(
            agents, positions_game if game is None else game, trust, options
        )
        if resolved_game != positions_game:
            raise InputError(
                f"Those positions were read for {positions_game!r}, not for {resolved_game!r}."
            )
        return references, positions
    if game is None and not is_exam(positions):
        agents = [resolve(agent, trust) for agent in agents]
        if not any(agent.trained_on() for agent in agents):
            game = game_in_file(positions, trust)
    references, resolved_game = resolve_with_game(agents, game, trust, options)
    return references, read_positions(positions, resolved_game, trust)


def noise_of(positions: Positions) -> float | None:
    """The regret per decision that the values' errors alone would give to perfect play.

    The estimate takes the values as true, adds normal errors to them, and grades the truly best
    actions by the noisy values. Actions with the same value and the same error lead to one
    position, so they share a draw. The other draws are independent. Rollouts on shared throws have
    correlated errors, so for those the estimate is on the high side.

    Returns `None` if the positions have no standard errors.
    """
    values = positions.values  # (positions, actions)
    errors = positions.errors
    if errors is None:
        return None

    rng = np.random.default_rng(0)
    rows = np.arange(len(positions))
    best = np.nanargmax(values, axis=1)
    # (positions, actions, actions): whether two actions have the same value and the same error.
    alike = (values[:, :, None] == values[:, None]) & (errors[:, :, None] == errors[:, None])
    first_alike = alike.argmax(axis=2)

    regrets = []
    for _ in range(NOISE_DRAWS):
        draws = np.take_along_axis(rng.standard_normal(values.shape), first_alike, axis=1)
        noisy_values = values + errors * draws
        regrets.append(regrets_of(noisy_values)[rows, best].mean())
    return float(np.mean(regrets))


def _ask_for_actions(
    agent: Agent, states: States, keys: Array, threads: int, progress: Progress | None
) -> Array:
    """The agent's action in each state. `keys` holds a random key for each."""
    size = GAMES_PER_SLOW_JOB if agent.slow else GAMES_PER_QUICK_JOB
    parts = (slice(start, start + size) for start in range(0, len(states), size))
    jobs = (partial(agent.answer, states[part], keys[part]) for part in parts)
    actions: list[int] = []
    with Threads(threads) as executor:
        if agent.thread_safe and threads > 1:
            answers = (answer for _, answer in executor.in_order(jobs))
        else:
            answers = (job() for job in jobs)
        for answer in answers:
            actions += answer.tolist()
            if progress:
                progress(agent.name, len(actions), len(states))
    return np.array(actions)


def _rows_by_kind(states: States) -> dict[str, Array]:
    """A mask of the states for each of the solver's kinds of decision.

    The last kind, a decision late in a game, never occurs: only a game's end shows what was late.
    """
    solver = solver_of(states.game)
    if solver is None:
        return {"any": np.ones(len(states), bool)}
    kinds, _clocks = solver(states.game).classify(states.array)
    return {solver.kinds[kind]: kinds == kind for kind in np.unique(kinds).tolist()}


def _regrets(answers: Positions) -> Array:
    """The regret of the action played in each position."""
    return regrets_of(answers.values)[np.arange(len(answers)), answers.played]


def _mean_regret(regrets: Array, lower_limit: float = 0.0) -> MeanRegret:
    """The mean with Student's t interval, which is clipped to `lower_limit` and 1."""
    count = len(regrets)
    mean = float(regrets.mean())
    if count < 2:
        return MeanRegret(count, mean, None)
    quantile = scipy.special.stdtrit(count - 1, (1 + statistics.CONFIDENCE) / 2)
    half_width = float(quantile * regrets.std(ddof=1)) / math.sqrt(count)
    return MeanRegret(
        count, mean, (max(lower_limit, mean - half_width), min(1.0, mean + half_width))
    )
