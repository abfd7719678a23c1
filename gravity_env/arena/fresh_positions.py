"""`fresh_positions`: new decisions to train on, valued as an exam's are, and in no exam."""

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

GAMES_AT_ONCE = 64  # for each bot
DRAWN_AT_ONCE = 256  # of those games' decisions, so that few come from any one game
PATIENCE = 12  # so many draws in a row with nothing new show that the game has run out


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

    They come from the games of the quick bots, and in each some action loses over 0.1 points.

    >>> fresh_positions("short", 50)
    <50 Positions of gravity_delta_v0(players=3, track_length=12)>

    Args:
        against: the opponent, as for `grade`.
        judge: an agent that estimates the values, as for `grade`. If neither is given and the rules
            have an exam, they are that exam's opponent, and the solver or else that opponent.
    """
    game = as_game(game, {})
    count = whole_number("count", count, 1, MAX_POSITIONS)
    opponent, valuer, provenance = _opponent_and_judge(game, against, judge, seed, trust)
    bots = [name for name, kind in bot_kinds(game).items() if not kind.slow]

    seen: set[bytes] = set()
    states: list[States] = []
    values: list[Array] = []
    fruitless = 0
    for number, drawn in enumerate(_draws(bots, opponent, seed), 1):
        new = drawn[_unseen(drawn, seen) & ~in_an_exam(drawn)]
        new_values = valuer.action_values(new) if len(new) else np.empty((0, game.num_actions))
        matters = np.fmax.reduce(regrets_of(new_values), axis=1) > NEGLIGIBLE
        states.append(new[matters])
        values.append(new_values[matters])
        found = sum(map(len, states))
        if found >= count and number % len(bots) == 0:
            break
        fruitless = 0 if matters.any() else fruitless + 1
        if fruitless >= PATIENCE and found < count:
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
    """All of a player's decisions in some games, and its actions."""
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
    if against is None and judge is None and not game.levels and (exams := exams_for(game)):
        of_exam = exam_positions(exams[0]).provenance
        against = of_exam.opponent
        judge = of_exam.opponent if of_exam.estimate else None
    if judge is None:
        solution = solution_or_advice(game, against, None)
        opponent = opponent_of(solution)
        return opponent, ExactJudge(solution), Provenance(opponent=opponent.name, estimate=False)
    opponent = make_agent(game.usual_bot if against is None else against, game, seed, trust)
    judging = make_agent(judge, game, seed, trust)
    return opponent, AgentJudge(judging), Provenance(opponent=opponent.name, judge=judging.name)


def _draws(bots: list[str], opponent: Agent, seed: int) -> Iterator[States]:
    """Decisions with a choice, from new games of each bot in turn, without end."""
    for number in itertools.count():
        own_seed = derive_seed(seed, f"fresh positions {number}")
        bot = make_bot(bots[number % len(bots)], opponent.game, own_seed)
        decisions, _ = decisions_of(bot, opponent, GAMES_AT_ONCE, own_seed)
        with_choice = np.flatnonzero(decisions.action_mask.sum(axis=1) > 1)
        yield decisions[np.random.default_rng(own_seed).permutation(with_choice)[:DRAWN_AT_ONCE]]


def _unseen(states: States, seen: set[bytes]) -> Array:
    """For each state, whether its view is new. It adds them to `seen`."""
    is_new = np.zeros(len(states), bool)
    for row, view in enumerate(views(states)):
        is_new[row] = view not in seen
        seen.add(view)
    return is_new
