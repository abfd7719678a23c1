"""`evaluate` and `compare`: how often an agent wins against opponents, and how sure that is."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, TypedDict, Unpack

import numpy as np

from gravity_env.agents.agent import Agent
from gravity_env.agents.bot import bot_kinds
from gravity_env.agents.names import split_lineup
from gravity_env.agents.registry import AgentLike, resolve, resolve_with_game
from gravity_env.arena import statistics
from gravity_env.arena.matches import MAX_GAMES, Matchup, jobs_for, run_jobs
from gravity_env.arena.results import Comparison, Difference, Evaluation, Tally
from gravity_env.envs.seeding import derive_seed
from gravity_env.envs.threads import checked_threads
from gravity_env.errors import InputError, brief, whole_number
from gravity_env.games.game import Game
from gravity_env.records.writing import Recorder, recording

DEFAULT_GAMES = 1000
FINEST_PRECISION = 0.0001

Progress = Callable[[str, int, int], None]
"""Told what is being played, the games finished, and the games now expected."""


class Settings(TypedDict, total=False):
    """The keywords of `evaluate` and `compare`."""

    games: int | None
    precision: float | None
    seed: int
    threads: int | None
    record: str | Path | None
    trust: bool
    progress: Progress | None


def evaluate(
    agent: AgentLike,
    game: Game | str | None = None,
    against: Any = None,
    **settings: Unpack[Settings],
) -> Evaluation:
    """Play `agent` against each opponent, with every set of throws in every distinct seating.

    Args:
        agent: anything that `make_agent` takes.
        game: a game or its name; by default the one that a checkpoint was trained on.
        against: an opponent or a list of them; by default every scripted bot. An opponent fills
            all the other seats, unless it is a tuple or `a+b` with an agent for each.
        games: how many to play against each, rounded up to whole deals. With `precision`, the most.
        precision: play until the interval, from end to end, is no wider than this.
        seed: the same seed gives the same throws, to any agent and with any number of threads.
        threads: by default, all cores.
        record: a new file to which every game is written.
        trust: allow SB3 `.zip` files, which can run code.
        progress: see `Progress`.
    """
    return _Evaluator([agent], game, against, **settings).run()[0][0]


def compare(
    first: AgentLike,
    second: AgentLike,
    game: Game | str | None = None,
    against: Any = None,
    **settings: Unpack[Settings],
) -> Comparison:
    """Evaluate two agents on the same throws. `precision` applies to their difference."""
    session = _Evaluator([first, second], game, against, **settings)
    (one, other), differences = session.run(paired=True)
    return Comparison(one, other, differences)


def evaluate_each(
    agents: Sequence[AgentLike],
    game: Game | str | None = None,
    against: Any = None,
    **settings: Unpack[Settings],
) -> list[Evaluation]:
    """`evaluate` for each agent, on the same throws and into one record."""
    return _Evaluator(agents, game, against, **settings).run()[0]


@dataclass
class _Evaluator:
    candidates: Sequence[AgentLike]
    named_game: Game | str | None
    against: Any
    games: int | None = None
    precision: float | None = None
    seed: int = 0
    threads: int | None = None
    record: str | Path | None = None
    trust: bool = False
    progress: Progress | None = None

    def __post_init__(self) -> None:
        self.references, self.game = resolve_with_game(self.candidates, self.named_game, self.trust)
        self.dice = derive_seed(self.seed, "evaluation")
        self.workers = checked_threads(self.threads)
        default = DEFAULT_GAMES if self.precision is None else MAX_GAMES
        self.most = whole_number(
            "games", default if self.games is None else self.games, 1, MAX_GAMES
        )
        in_range = isinstance(self.precision, float) and FINEST_PRECISION <= self.precision < 1
        if self.precision is not None and not in_range:
            raise InputError(
                f"precision is the interval's width as a fraction, from {FINEST_PRECISION} "
                f"up to 1, such as 0.01; not {brief(self.precision)}."
            )

    def run(self, paired: bool = False) -> tuple[list[Evaluation], list[Difference]]:
        agents = [reference.load(self.game, self.seed) for reference in self.references]
        against = list(bot_kinds(self.game)) if self.against is None else self.against
        fields = [self._field(one) for one in (against if isinstance(against, list) else [against])]
        if not fields:
            raise InputError("Give at least one opponent, or None for every scripted bot.")
        evaluations = [
            Evaluation.start(agent, self.game, self.seed, chain(*fields)) for agent in agents
        ]
        differences = []
        with recording(self.record, self.game) as recorder:
            for field in fields:
                if paired:
                    tallies, joint = self._play(agents, field, recorder)
                    differences.append(Difference.of(tallies, joint))
                else:
                    tallies = [self._play([agent], field, recorder)[0][0] for agent in agents]
                for evaluation, tally in zip(evaluations, tallies, strict=True):
                    evaluation.results.append(tally.result())
        return evaluations, differences

    def _field(self, opponent: Any) -> list[Agent]:
        """The agents for the other seats. Equal names are one agent, which spares seatings."""
        seats = self.game.num_players - 1
        if isinstance(opponent, str):
            opponent = split_lineup(opponent)
        names = opponent if isinstance(opponent, tuple | list) else (opponent,)
        if len(names) not in (1, seats):
            raise InputError(f"Give one opponent for all seats or {seats}, not {len(names)}.")
        agents = [resolve(name, self.trust).load(self.game, self.seed) for name in names]
        return [agents[names.index(name)] for name in names] * (seats // len(names))

    def _play(
        self, agents: list[Agent], field: list[Agent], recorder: Recorder | None
    ) -> tuple[list[Tally], Any]:
        # An agent that is among its own opponents needs a seat that can be told from theirs.
        seated = [copy.copy(agent) if agent in field else agent for agent in agents]
        matchups = [Matchup(self.game, [agent, *field]) for agent in seated]
        tallies = [Tally(matchup) for matchup in matchups]
        seatings, most = len(matchups[0].seatings()), matchups[0].deals_for(self.most)
        joint = np.zeros((seatings + 1,) * len(agents), np.int64)  # deals, by each agent's wins
        done, goal = 0, most if self.precision is None else min(most, statistics.FIRST_DEALS)
        while done < goal:
            jobs = jobs_for(matchups, self.dice, range(done, goal), recorder is not None)
            wins: list[Any] = []
            for job, results in run_jobs(jobs, self.workers):
                wins.append(tallies[len(wins)].add(results))
                if recorder:
                    recorder.write(results.played)
                if len(wins) == len(agents):
                    np.add.at(joint, tuple(wins), 1)
                    done, wins = job.deals.stop, []
                    if self.progress:
                        self.progress(tallies[0].opponent, done * seatings, goal * seatings)
            if self.precision is not None:
                goal = min(most, statistics.deals_needed(joint, self.precision))
        return tallies, joint
