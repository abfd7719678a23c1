"""`fresh_positions`: new decisions to train on, which are valued like an exam's but are in none."""

import itertools
from collections.abc import Iterator

import numpy as np

from gravity_env.agents.agent import Agent
from gravity_env.agents.bot import bot_kinds
from gravity_env.agents.registry import AgentLike, make_agent, make_bot
from gravity_env.arena.grading import opponent_of, solution_or_advice
from gravity_env.arena.judges import AgentJudge, ExactJudge, Judge
from gravity_env.engine.interface import NOBODY, Array
from gravity_env.envs.seeding import derive_seed
from gravity_env.errors import InputError, whole_number
from gravity_env.games import as_game
from gravity_env.games.game import Game
from gravity_env.games.mistakes import NEGLIGIBLE, mistaken_actions, regrets_of, themes_of
from gravity_env.games.state import States
from gravity_env.records.exams import exam_positions, exams_for, in_an_exam, views
from gravity_env.records.positions import MAX_POSITIONS, Positions, Provenance

GAMES_PER_SAMPLE = 64  # the games that one bot plays for one sample
DECISIONS_PER_SAMPLE = 256  # the decisions in one sample; few, so that few come from any one game
PATIENCE = 12  # after this many samples in a row with nothing new, the game has run out


def fresh_positions(
    game: Game | str,
    count: int,
    seed: int = 0,
    *,
    against: AgentLike = None,
    judge: AgentLike = None,
    trust: bool = False,
) -> Positions:
    """New decisions with the value of every action. No two are alike, and none is in an exam.

    The decisions come from games of the quick bots. In each, some action gives away more than 0.1
    percentage points of the chance to win.

    >>> fresh_positions("short", 50)
    <50 Positions of gravity_delta_v0(players=3, track_length=12)>

    Args:
        against: the opponent, as for `grade`.
        judge: an agent that estimates the values, as for `grade`. If neither is given and the rules
            have an exam, the opponent is the exam's. The values are then the solver's if the exam's
            are, and otherwise that opponent's estimates.
    """
    game = as_game(game, {})
    count = whole_number("count", count, 1, MAX_POSITIONS)
    opponent, valuer, provenance = _opponent_and_judge(game, against, judge, seed, trust)
    bots = [name for name, kind in bot_kinds(game).items() if not kind.slow]

    seen: set[bytes] = set()
    states: list[States] = []
    values: list[Array] = []
    empty_samples = 0
    for number, sample in enumerate(_samples(bots, opponent, seed), 1):
        new = sample[_unseen(sample, seen) & ~in_an_exam(sample)]
        new_values = valuer.action_values(new) if len(new) else np.empty((0, game.num_actions))
        matters = np.fmax.reduce(regrets_of(new_values), axis=1) > NEGLIGIBLE
        states.append(new[matters])
        values.append(new_values[matters])

        found = sum(map(len, states))
        if found >= count and number % len(bots) == 0:  # every bot gives as many samples
            break
        empty_samples = 0 if matters.any() else empty_samples + 1
        if empty_samples >= PATIENCE and found < count:
            raise InputError(
                f"The bots' games of {game!r} gave only {found:,} different positions in which the "
                f"choice matters, outside any exam, and count is {count:,}. Ask for fewer."
            )

    chosen = np.random.default_rng(derive_seed(seed, "fresh positions")).permutation(found)[:count]
    chosen_states = States.concatenate(states)[chosen]
    chosen_values = np.concatenate(values)[chosen]
    return Positions(
        states=chosen_states,
        values=chosen_values,
        themes=themes_of(mistaken_actions(chosen_states, chosen_values), count),
        played=np.full(count, NOBODY),
        provenance=provenance.model_copy(update={"played_by": bots}),
    )


def decisions_of(player: Agent, opponent: Agent, games: int, seed: int) -> tuple[States, Array]:
    """Play `games` games, and return all of the player's decisions and its action in each."""
    game = player.game
    seats = [None, *[opponent] * (game.num_players - 1)]
    batch = game.batch(
        games, seed, seats=seats, rotate=True, observation=None, autoreset="disabled"
    )
    decisions = []
    played = []
    step = batch.reset()
    while (playing := np.flatnonzero(step.current_player >= 0)).size:
        decisions.append(batch.states[playing])
        played.append(player.act_batch(decisions[-1]))
        actions = np.zeros(games, np.int64)
        actions[playing] = played[-1]
        step = batch.step(actions)
    return States.concatenate(decisions), np.concatenate(played)


def _opponent_and_judge(
    game: Game, against: AgentLike, judge: AgentLike, seed: int, trust: bool
) -> tuple[Agent, Judge, Provenance]:
    """Resolve the arguments `against` and `judge` of `fresh_positions`, with their defaults."""
    if against is None and judge is None and not game.levels and (exams := exams_for(game)):
        exam_provenance = exam_positions(exams[0]).provenance
        against = exam_provenance.opponent
        judge = exam_provenance.opponent if exam_provenance.estimate else None
    if judge is None:
        solution = solution_or_advice(game, against, None)
        opponent = opponent_of(solution)
        return opponent, ExactJudge(solution), Provenance(opponent=opponent.name, estimate=False)
    opponent = make_agent(game.usual_bot if against is None else against, game, seed, trust)
    judge_agent = make_agent(judge, game, seed, trust)
    return (
        opponent,
        AgentJudge(judge_agent),
        Provenance(opponent=opponent.name, judge=judge_agent.name),
    )


def _samples(bots: list[str], opponent: Agent, seed: int) -> Iterator[States]:
    """Yield samples of decisions with a choice, from new games of each bot in turn, without end."""
    for number in itertools.count():
        own_seed = derive_seed(seed, f"fresh positions {number}")
        bot = make_bot(bots[number % len(bots)], opponent.game, own_seed)
        decisions, _ = decisions_of(bot, opponent, GAMES_PER_SAMPLE, own_seed)
        with_choice = np.flatnonzero(decisions.action_mask.sum(axis=1) > 1)
        shuffled = np.random.default_rng(own_seed).permutation(with_choice)
        yield decisions[shuffled[:DECISIONS_PER_SAMPLE]]


def _unseen(states: States, seen: set[bytes]) -> Array:
    """For each state, whether its view is new. The views are added to `seen`."""
    is_new = np.zeros(len(states), bool)
    for row, view in enumerate(views(states)):
        is_new[row] = view not in seen
        seen.add(view)
    return is_new
