"""Who judges moves for hints and reviews: a solved table, or the strongest agent with values."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from gravity_cli.playing.catalogue import ladder
from gravity_env import Game, InputError, State, load_solution, make_agent
from gravity_env.agents.abilities import GivesActionValues, GivesChances
from gravity_env.engine.interface import Array
from gravity_env.errors import MissingExtraError

SURE = 1e-9  # a chance this near to 0 or 1 has no odds to scale


class Judge(NamedTuple):
    exact: bool
    measure: str  # what its numbers are
    chances: Callable[[State], dict[int, float]]  # the mover's, after each legal action

    def claim(self, player: str) -> str:
        return f"{player}'s {self.measure}."


def judge_for(game: Game, names: Sequence[str], seat: int, even: bool = True) -> Judge:
    """The best judge of one seat's moves. `names` are by seat.

    An agent expects weaker rivals than itself, so it favours whichever seat it is asked about.
    `even` takes that out.
    """
    rivals = {name for other, name in enumerate(names) if other != seat}
    with suppress(InputError):
        if len(rivals) == 1:
            return _table(game, rivals.pop())
    if estimate := _estimate(game, even):
        return estimate
    with suppress(InputError):
        return _table(game, None)
    raise InputError(
        f"There is no hint or review for these rules of {game.title}: they are not solved, and no "
        "shipped agent that gives chances has learned them."
    )


def judge_of_mover(state: State, names: Sequence[str], even: bool = True) -> Judge:
    if state.current_player is None:
        raise InputError("Nobody is to move, so there is nothing to hint at.")
    return judge_for(state.game, names, state.current_player, even)


def has_judge(game: Game) -> bool:
    """Whether there is one whoever plays."""
    try:
        judge_for(game, [], 0)
    except InputError:
        return False
    return True


def _table(game: Game, against: str | None) -> Judge:
    solution = load_solution(game, against)
    measure = f"exact chance to win against {solution.against}, with perfect play from then on"
    if against is None:
        measure += ". The rivals who sit here may play otherwise"
    return Judge(True, measure, solution.action_values)


@lru_cache(maxsize=8)
def _estimate(game: Game, even: bool) -> Judge | None:
    for entry in ladder(game):
        with suppress(MissingExtraError):
            if isinstance(agent := make_agent(entry.name, game), GivesActionValues):
                return _agent_as_judge(agent, even and isinstance(agent, GivesChances))
    return None


def _agent_as_judge(agent: Any, even: bool) -> Judge:
    @lru_cache(maxsize=8192)  # a review asks again what the hints did
    def chances(state: State) -> dict[int, float]:
        values = agent.action_values([state])[0]
        values = _evened(values, agent.chances([state])[0]) if even else values
        return {action: float(values[action]) for action in state.legal_actions()}

    what = "the set" if agent.game.keeps_score else "the game"
    rivals = "equally strong rivals" if even else "the bots that it trained with"
    return Judge(
        False, f"chance to win {what} as {agent.name} estimates it, against {rivals}", chances
    )


def _evened(values: Array, by_seat: Array) -> Array:
    """`values` with their odds scaled by what makes the seats' chances add up to 1."""
    odds = logit(np.clip(by_seat, SURE, 1 - SURE))
    shift = brentq(lambda by: expit(odds + by).sum() - 1, -50, 50)
    return expit(logit(np.clip(values, 0, 1)) + shift)
