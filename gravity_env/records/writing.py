"""Game records: JSON Lines that hold every throw and action. See docs/evaluation.md."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from gravity_env.agents.agent import Agent
from gravity_env.games.game import Game
from gravity_env.games.stamp import GameStamp
from gravity_env.games.state import State
from gravity_env.storage.files import reserved, writing
from gravity_env.storage.formats import Format

FORMAT = Format("record")
UNFINISHED = {"unfinished": True}  # stands for the result of a game that was saved midway
OutcomeSource = Callable[[State], int]  # gives the outcome of a chance node
_OUTCOMES_PER_LINE = 100  # so that a long run of passes cannot make a line too long to read back


class PlayedGame(NamedTuple):
    """A game that the arena has played. Its throws follow from `dice_key`."""

    agents: Sequence[Agent]  # by seat
    dice_key: int
    actions: Sequence[int]


def result_of(state: State) -> dict[str, Any]:
    """A record's line for the result of a finished game."""
    return {"winner": state.winner, "reason": state.reason}


class RecordWriter:
    """Writes a record of games that share their rules: the header now, and each game as given."""

    def __init__(self, file: IO[str], game: Game):
        self._file = file
        self._game = game
        self.games = 0
        self.line(**FORMAT.header, **GameStamp.of(game).model_dump(exclude_defaults=True))

    def write(self, games: Iterable[PlayedGame]) -> None:
        for played in games:
            seated = [(agent.name, agent.digest) for agent in played.agents]
            self._write(seated, played.actions, partial(State.outcome_for, key=played.dice_key))

    def write_moves(self, seated: Sequence[tuple[str, str | None]], moves: Iterable[int]) -> None:
        """Write a game from its actions and chance outcomes, and each seat's name and SHA-256."""
        remaining = iter(moves)
        # The actions and the outcomes are both taken from this one iterator, as they fall due.
        self._write(seated, remaining, lambda _: next(remaining))

    def finish(self) -> None:
        """Write the closing line, which counts the games."""
        self.line(games=self.games)

    def line(self, **fields: Any) -> None:
        self._file.write(json.dumps(fields) + "\n")

    def _write(
        self, seated: Sequence[tuple[str, str | None]], actions: Iterable[int], dice: OutcomeSource
    ) -> None:
        self.games += 1
        agents = [{"name": name, "sha256": digest} for name, digest in seated]
        self.line(number=self.games, agents=agents)

        state = self._throw(self._game.initial_state(), dice)
        for action in actions:
            self.line(player=state.current_player, action=action)
            state = self._throw(state.apply(action), dice)

        is_over = state.current_player is None
        ending = result_of(state) if is_over else UNFINISHED
        self.line(**ending)

    def _throw(self, state: State, dice: OutcomeSource) -> State:
        """Apply and write the outcomes up to the next decision or the end, and return the state."""
        outcomes = []
        while state.is_chance:
            outcomes.append(dice(state))
            state = state.apply(outcomes[-1])
        for start in range(0, len(outcomes), _OUTCOMES_PER_LINE):
            self.line(throw=outcomes[start : start + _OUTCOMES_PER_LINE])
        return state


@contextmanager
def recording(path: str | Path | None, game: Game) -> Iterator[RecordWriter | None]:
    """A recorder whose file appears at `path`, which must be new, once it is complete."""
    if path is None:
        yield None
        return
    with reserved(path) as new, writing(new) as file:
        recorder = RecordWriter(file, game)
        yield recorder
        recorder.finish()
