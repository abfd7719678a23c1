"""The source of hints and reviews: a solved table, or else a shipped agent's action values."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from gravity_cli.playing.catalogue import preferred_agents
from gravity_env import Game, InputError, State, load_solution, make_agent
from gravity_env.agents.abilities import GivesActionValues
from gravity_env.errors import MissingExtraError


class MoveEvaluator(NamedTuple):
    """A source of the mover's chance to win after each legal action."""

    exact: bool  # whether the chances are from a solved table
    measure: str  # what its numbers are, in words
    chances: Callable[[State], dict[int, float]]

    def caption(self, player: str) -> str:
        return f"{player}'s {self.measure}."


def evaluator_for(game: Game, names: Sequence[str], seat: int) -> MoveEvaluator:
    """The best evaluator of one seat's moves. `names` are the players, by seat.

    The first choice is the table that was solved against that seat's opponents. Next comes a
    shipped agent's estimate, and last the table for the game's default opponent.
    """
    rivals = {name for other, name in enumerate(names) if other != seat}
    if len(rivals) == 1:
        with suppress(InputError):
            return _from_table(game, rivals.pop())
    if estimate := _from_shipped_agent(game):
        return estimate
    with suppress(InputError):
        return _from_table(game, None)
    raise InputError(
        f"There is no hint or review for these rules of {game.title}: they are not solved, and no "
        "shipped agent that gives chances has learned them."
    )


def evaluator_for_mover(state: State, names: Sequence[str]) -> MoveEvaluator:
    if state.current_player is None:
        raise InputError("Nobody is to move, so there is nothing to hint at.")
    return evaluator_for(state.game, names, state.current_player)


def has_evaluator(game: Game, names: Sequence[str] = (), seat: int = 0) -> bool:
    """Whether a seat's moves can be evaluated: against `names`, or else against anyone."""
    try:
        evaluator_for(game, names, seat)
    except InputError:
        return False
    return True


def _from_table(game: Game, against: str | None) -> MoveEvaluator:
    solution = load_solution(game, against)
    measure = f"exact chance to win against {solution.against}, with perfect play from then on"
    if against is None:
        measure += ". The rivals who sit here may play otherwise"
    return MoveEvaluator(True, measure, solution.action_values)


@lru_cache(maxsize=8)
def _from_shipped_agent(game: Game) -> MoveEvaluator | None:
    """The evaluator of the first preferred agent that gives action values for `game`."""
    for name in preferred_agents(game):
        with suppress(MissingExtraError):
            agent = make_agent(name, game)
            if isinstance(agent, GivesActionValues):
                return _from_agent(agent)
    return None


def _from_agent(agent: Any) -> MoveEvaluator:
    @lru_cache(maxsize=8192)  # a review asks about the same states as the hints did
    def chances(state: State) -> dict[int, float]:
        values = agent.action_values([state])[0]
        return {action: float(values[action]) for action in state.legal_actions()}

    unit = "the set" if agent.game.keeps_score else "the game"
    measure = f"chance to win {unit} as {agent.name} estimates it, against strong rivals"
    return MoveEvaluator(False, measure, chances)
