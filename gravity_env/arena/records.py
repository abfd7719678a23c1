"""Game records: JSON Lines that hold every throw and action. See docs/evaluation.md."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

from gravity_env.agents.agent import Agent
from gravity_env.files import reserved, writing
from gravity_env.games.game import Game
from gravity_env.games.state import State

FORMAT, VERSION = "gravity-env record", 1
UNFINISHED = {"unfinished": True}  # stands for the result of a game that was saved midway


class Played(NamedTuple):
    """A game as the arena leaves it."""

    agents: Sequence[Agent]  # by seat
    dice_key: int
    actions: Sequence[int]


def result_of(state: State) -> dict[str, Any]:
    return {"winner": state.winner, "reason": state.reason}


class Recorder:
    """Writes the games of one set of rules."""

    def __init__(self, file: IO[str], game: Game):
        self._file, self._game, self.games = file, game, 0
        rules = {"game": game.name, "environment_version": game.version}
        code = {"code": game.code} if game.code else {}
        self.line(format=FORMAT, version=VERSION, **rules, options=game.options_dict(), **code)

    def write(self, games: Iterable[Played]) -> None:
        for agents, dice_key, actions in games:
            self.games += 1
            seated = [{"name": agent.name, "sha256": agent.digest} for agent in agents]
            self.line(number=self.games, agents=seated)
            state = self._throw(self._game.initial_state(), dice_key)
            for action in actions:
                self.line(player=state.current_player, action=action)
                state = self._throw(state.apply(action), dice_key)
            is_over = state.current_player is None
            self.line(**result_of(state) if is_over else UNFINISHED)

    def finish(self) -> None:
        self.line(games=self.games)

    def line(self, **fields: Any) -> None:
        self._file.write(json.dumps(fields) + "\n")

    def _throw(self, state: State, dice_key: int) -> State:
        outcomes = []
        while state.is_chance:
            outcomes.append(state.outcome_for(dice_key))
            state = state.apply(outcomes[-1])
        for start in range(0, len(outcomes), 100):  # endless passes must not make an endless line
            self.line(throw=outcomes[start : start + 100])
        return state


@contextmanager
def recording(path: str | Path | None, game: Game) -> Iterator[Recorder | None]:
    """A recorder whose file appears at `path`, which must be new, once it is complete."""
    if path is None:
        yield None
        return
    with reserved(path) as new, writing(new) as file:
        recorder = Recorder(file, game)
        yield recorder
        recorder.finish()
