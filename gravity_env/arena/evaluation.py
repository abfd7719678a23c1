"""`evaluate` and `compare`: how often an agent wins against opponents, and how sure that is."""

import copy
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, TypedDict, Unpack

import numpy as np

from gravity_env.agents.agent import Agent
from gravity_env.agents.bot import bot_kinds
from gravity_env.agents.names import split_lineup
from gravity_env.agents.references import AgentReference
from gravity_env.agents.registry import AgentLike, resolve, resolve_with_game
from gravity_env.arena import statistics
from gravity_env.arena.matches import MAX_GAMES, Matchup, jobs_for, members_of, run_jobs
from gravity_env.arena.results import Comparison, Difference, Evaluation, Tally, counting_replies
from gravity_env.engine.interface import Array
from gravity_env.envs.seats import Pool
from gravity_env.envs.seeding import derive_seed
from gravity_env.envs.threads import checked_threads
from gravity_env.errors import InputError, brief, whole_number
from gravity_env.games.game import Game
from gravity_env.records.writing import RecordWriter, recording

DEFAULT_GAMES = 1000
FINEST_PRECISION = 0.0001

Progress = Callable[[str, int, int], None]
"""A callback that gets a label, the number of games finished, and the number now expected."""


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
            all the other seats, unless it is a tuple or `a+b` with an agent for each. From a
            `Pool`, or a mapping from names to weights, each deal draws an agent for each seat.
        games: how many to play against each opponent, rounded up to whole deals. A deal is one set
            of throws, played in every distinct seating. With `precision`, this is an upper limit.
        precision: play until the interval, from end to end, is no wider than this.
        seed: the same seed gives the same throws, to any agent and with any number of threads.
        threads: by default, all cores.
        record: a new file to which every game is written.
        trust: allow files that run code: an SB3 `.zip`, or a checkpoint that names a user's code.
        progress: called as `progress(opponent, games_finished, games_expected)` during play.
    """
    (evaluation,) = evaluate_each([agent], game, against, **settings)
    return evaluation


def compare(
    first: AgentLike,
    second: AgentLike,
    game: Game | str | None = None,
    against: Any = None,
    **settings: Unpack[Settings],
) -> Comparison:
    """Evaluate two agents on the same throws, and estimate the difference of their win rates.

    The arguments are those of `evaluate`, but `precision` applies to the difference.
    """
    evaluator = _Evaluator([first, second], game, against, **settings)
    (first_evaluation, second_evaluation), differences = evaluator.run(paired=True)
    return Comparison(first_evaluation, second_evaluation, differences)


def evaluate_each(
    agents: Sequence[AgentLike],
    game: Game | str | None = None,
    against: Any = None,
    **settings: Unpack[Settings],
) -> list[Evaluation]:
    """Run `evaluate` for each agent, on the same throws and into one record."""
    evaluations, _differences = _Evaluator(agents, game, against, **settings).run(paired=False)
    return evaluations


class _Evaluator:
    """The checked arguments of one evaluation, with its agents loaded."""

    def __init__(
        self,
        agents: Sequence[AgentLike],
        game: Game | str | None,
        against: Any,
        games: int | None = None,
        precision: float | None = None,
        seed: int = 0,
        threads: int | None = None,
        record: str | Path | None = None,
        trust: bool = False,
        progress: Progress | None = None,
    ):
        references, self.game = resolve_with_game(agents, game, trust)
        self.seed = seed
        self.dice_seed = derive_seed(seed, "evaluation")
        self.threads = checked_threads(threads)
        if games is None:
            games = DEFAULT_GAMES if precision is None else MAX_GAMES
        self.max_games = whole_number("games", games, 1, MAX_GAMES)
        self.precision = _checked_precision(precision)
        self.record = record
        self.progress = progress

        self.agents = [reference.load(self.game, seed) for reference in references]
        self.lineups = [self._load_lineup(lineup, trust) for lineup in _lineups(against, self.game)]

    def _load_lineup(self, lineup: Sequence[AgentLike], trust: bool) -> list[Agent | Pool]:
        """Load an agent or a pool for each of the other seats.

        A name that occurs twice is loaded once, so that there are fewer distinct seatings to play.
        """
        references: list[AgentReference] = []
        agents: list[Agent] = []

        def load(name: AgentLike) -> Agent:
            reference = resolve(name, trust)
            if reference not in references:
                references.append(reference)
                agents.append(reference.load(self.game, self.seed))
            return agents[references.index(reference)]

        def load_seat(seat: AgentLike) -> Agent | Pool:
            if isinstance(seat, Mapping):
                seat = Pool(list(seat), list(seat.values()))
            if isinstance(seat, Pool):
                return Pool([load(name) for name in seat.agents], seat.weights)
            return load(seat)

        loaded = {id(seat): load_seat(seat) for seat in lineup}
        seats = [loaded[id(seat)] for seat in lineup]
        if len({seat for seat in seats if isinstance(seat, Pool)}) > 1:
            raise InputError("A table takes one Pool, which may stand in several of its seats.")
        return seats * (self.game.num_players - 1) if len(seats) == 1 else seats

    def run(self, paired: bool) -> tuple[list[Evaluation], list[Difference]]:
        """Return each agent's evaluation and, if `paired`, their difference against each lineup."""
        opponents = list(members_of(chain(*self.lineups)))
        evaluations = [
            Evaluation.start(agent, self.game, self.seed, opponents) for agent in self.agents
        ]
        differences = []

        with (
            counting_replies([*opponents, *self.agents]) as replies,
            recording(self.record, self.game) as recorder,
        ):
            for lineup in self.lineups:
                if paired:
                    tallies, deals_by_wins = self._play(self.agents, lineup, recorder)
                    differences.append(Difference.of(tallies, deals_by_wins))
                else:
                    tallies = []
                    for agent in self.agents:
                        (tally,), _deals_by_wins = self._play([agent], lineup, recorder)
                        tallies.append(tally)
                for evaluation, tally in zip(evaluations, tallies, strict=True):
                    evaluation.results.append(tally.result())

        for evaluation in evaluations:
            participants = [evaluation.agent, *(opponent.name for opponent in opponents)]
            evaluation.replies = {name: replies[name] for name in participants if name in replies}
        return evaluations, differences

    def _play(
        self, agents: list[Agent], lineup: list[Agent | Pool], recorder: RecordWriter | None
    ) -> tuple[list[Tally], Array]:
        """Let each agent play the same deals against `lineup`.

        Returns a tally for each agent, and `deals_by_wins`, which has an axis for each agent. With
        two agents, `deals_by_wins[i, j]` counts the deals in which they won `i` and `j` games.
        """
        # An agent that is among its own opponents needs a seat that can be told from theirs.
        opponents = list(members_of(lineup))
        seated = [copy.copy(agent) if agent in opponents else agent for agent in agents]
        matchups = [Matchup(self.game, [agent, *lineup]) for agent in seated]
        tallies = [Tally(matchup) for matchup in matchups]
        seatings = len(matchups[0].seatings())
        deals_by_wins = np.zeros((seatings + 1,) * len(agents), np.int64)

        max_deals = matchups[0].deals_for(self.max_games)
        # The deals to play for now. With a precision, it grows until the interval is narrow enough.
        target = max_deals if self.precision is None else min(max_deals, statistics.FIRST_DEALS)
        deals_done = 0
        while deals_done < target:
            jobs = jobs_for(
                matchups, self.dice_seed, range(deals_done, target), recorder is not None
            )
            # The jobs take the agents in turn. This holds the wins in each deal, for the agents
            # that have played the current deals so far.
            wins: list[Array] = []
            for job, results in run_jobs(jobs, self.threads):
                tally = tallies[len(wins)]
                wins.append(tally.add(results))
                if recorder:
                    recorder.write(results.played)
                if len(wins) == len(agents):
                    np.add.at(deals_by_wins, tuple(wins), 1)
                    wins = []
                    deals_done = job.deals.stop
                    if self.progress:
                        self.progress(tallies[0].opponent, deals_done * seatings, target * seatings)
            if self.precision is not None:
                target = min(max_deals, statistics.deals_needed(deals_by_wins, self.precision))
        return tallies, deals_by_wins


def _lineups(against: Any, game: Game) -> list[Sequence[AgentLike]]:
    """A lineup for each opponent in `against`: one agent for all other seats, or one for each."""
    if against is None:
        against = list(bot_kinds(game))
    opponents = against if isinstance(against, list) else [against]
    if not opponents:
        raise InputError("Give at least one opponent, or None for every scripted bot.")
    seats = game.num_players - 1
    lineups: list[Sequence[AgentLike]] = []
    for opponent in opponents:
        lineup: Sequence[AgentLike]
        if isinstance(opponent, str):
            lineup = split_lineup(opponent)
        else:
            lineup = opponent if isinstance(opponent, tuple | list) else [opponent]
        if len(lineup) not in (1, seats):
            raise InputError(f"Give one opponent for all seats or {seats}, not {len(lineup)}.")
        lineups.append(lineup)
    return lineups


def _checked_precision(precision: object) -> float | None:
    if precision is None or (isinstance(precision, float) and FINEST_PRECISION <= precision < 1):
        return precision
    raise InputError(
        f"precision is the interval's width as a fraction, from {FINEST_PRECISION} "
        f"up to 1, such as 0.01; not {brief(precision)}."
    )
