"""Reading a game record back: every line is checked against the rules."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

from pydantic import Field, StrictInt

from gravity_env.errors import InputError, brief
from gravity_env.games.game import Game
from gravity_env.games.stamp import GameStamp
from gravity_env.games.state import State
from gravity_env.records import writing
from gravity_env.records.history import History
from gravity_env.schema import Schema

MAX_LINE = 100_000  # bytes
# The keys that mark the lines to which a reader may skip without parsing the rest.
_BETWEEN_GAMES = re.compile(rb'"(number|games)"\s*:')
_END_OF_GAME = re.compile(rb'"(winner|unfinished|number|games)"\s*:')
Line = TypeVar("Line", bound=Schema)


class _Header(GameStamp):
    """A record's first line."""

    format: str
    version: int


class Seat(Schema):
    """The agent in one seat: its name, and the digest of its file if it has one."""

    name: str
    sha256: str | None = None


class _Start(Schema):
    """A game's first line."""

    number: StrictInt
    agents: list[Seat]


class _Throw(Schema):
    """A line with a run of chance outcomes."""

    throw: list[StrictInt] = Field(min_length=1)


class _Action(Schema):
    """A line with one decision."""

    player: StrictInt
    action: StrictInt


class _Result(Schema):
    """A finished game's last line."""

    winner: StrictInt | None
    reason: str | None


class _End(Schema):
    """A record's closing line."""

    games: StrictInt


@dataclass(frozen=True)
class RecordedGame:
    """One checked game: `moves[i]`, an action or a chance outcome, leads on from `states[i]`."""

    number: int
    agents: list[Seat]
    states: list[State]
    moves: list[int]

    def narrate(self, boards: bool = False) -> Iterator[str]:
        """Yield the game in words, move by move, and then its last position.

        With `boards`, the position is also shown at each decision.
        """
        last = self.states[-1]
        yield f"Game {self.number} of {last.game!r}"
        for seat, agent in enumerate(self.agents):
            yield f"player_{seat} is {agent.name!r}"
        for state, move in zip(self.states, self.moves, strict=False):
            if boards and not state.is_chance:
                yield f"\n{state}\n"
            if words := last.game.describe(state, move):
                yield words
        yield f"\n{last}"

    def history(self) -> History:
        """The game as frames, with their pictures."""
        return History(self.states[0].game, self.moves)


class Summary(NamedTuple):
    """What a record says of one game. A game with no winner was truncated or saved midway."""

    game: Game
    agents: list[Seat]
    winner: int | None
    reason: str | None
    finished: bool


def read_record(path: str | Path, trust: bool = False) -> Iterator[RecordedGame]:
    """The games of a record, one at a time. Damage raises `ValueError` with its line number.

    Args:
        path: a file that `evaluate`, `tournament` or the play page wrote.
        trust: allow the record to import its game, if that is from outside and is not registered.
    """
    path = Path(os.path.expanduser(path))
    with path.open("rb") as file:
        yield from read_games(file, str(path), trust)


def read_game(path: str | Path, number: int, trust: bool = False) -> RecordedGame:
    """One game of a record, counted from 1. The other games are not checked."""
    path = Path(os.path.expanduser(path))
    with path.open("rb") as file, _reading(file, str(path), trust) as reader:
        game = next(reader.games(only=number), None)
    if game is None:
        raise InputError(f"{path} has no game {number}: its games are 1 to {reader.count:,}.")
    return game


def read_games(
    file: IO[bytes], source: str, trust: bool = False, only: int | None = None
) -> Iterator[RecordedGame]:
    """Like `read_record`, but from an open file, which error messages call `source`.

    With `only`, the other games are skipped and the game of that number is yielded.
    """
    with _reading(file, source, trust) as reader:
        yield from reader.games(only)


def read_summaries(file: IO[bytes], source: str) -> list[Summary]:
    """Read who played and who won each game. This is quick, since no move is checked."""
    with _reading(file, source, trust=False) as reader:
        return list(reader.summaries())


@contextmanager
def _reading(file: IO[bytes], source: str, trust: bool) -> Iterator["_Reader"]:
    """Give a reader, and put the source and the line's number before any error's message."""
    reader = _Reader(file, trust)
    try:
        yield reader
    except InputError as error:
        raise InputError(f"{source}, line {reader.line_number}: {error}") from None


class _Reader:
    """Parses a record, and keeps the current line's number for error messages."""

    def __init__(self, file: IO[bytes], trust: bool):
        self.line_number = 1
        self.count = 0  # the games begun so far
        self._trust = trust
        self._skip_to: re.Pattern[bytes] | None = None  # if set, lines are skipped up to a match
        self._lines = self._objects(file)

    def games(self, only: int | None = None) -> Iterator[RecordedGame]:
        game = self._header()
        for start in self._starts(game):
            if only in (None, start.number):
                yield self._game(game, start)
            else:
                self._skip_to = _BETWEEN_GAMES

    def summaries(self) -> Iterator[Summary]:
        game = self._header()
        for start in self._starts(game):
            self._skip_to = _END_OF_GAME
            if (data := self._next("the result")) == writing.UNFINISHED:
                yield Summary(game, start.agents, winner=None, reason=None, finished=False)
                continue
            result = self._expect(_Result, "the result", data)
            if result.winner not in (None, *range(game.num_players)):
                raise InputError(f"the winner is {brief(result.winner)}, who has no seat.")
            yield Summary(game, start.agents, result.winner, result.reason, finished=True)

    def _starts(self, game: Game) -> Iterator[_Start]:
        """Yield each game's first line, and check the closing line. The caller reads the games."""
        while "games" not in (data := self._next("another game or the closing line")):
            start = _Start.parse(data, "expected a game's first line")
            self.count += 1
            if start.number != self.count:
                raise InputError(f"expected game {self.count}, not {start.number}.")
            if len(start.agents) != game.num_players:
                raise InputError(f"expected {game.num_players} agents, not {len(start.agents)}.")
            yield start

        claimed = _End.parse(data, "expected the closing line").games
        if claimed != self.count:
            raise InputError(f"the record should hold {claimed} games, but holds {self.count}.")
        if next(self._lines, None) is not None:
            raise InputError("the record goes on after its closing line.")

    def _header(self) -> Game:
        header = writing.FORMAT.upgraded(self._next("the header"), "this")
        return _Header.parse(header, "the header").load_game(self._trust)

    def _game(self, game: Game, start: _Start) -> RecordedGame:
        """Replay the game that begins with `start`, and check each line against the rules."""
        states = [game.initial_state()]
        moves: list[int] = []
        while (state := states[-1]).is_chance or state.current_player is not None:
            if state.is_chance:
                new_moves = self._expect(_Throw, "a throw").throw
            else:
                expected = f"an action of player {state.current_player}"
                if (data := self._next(expected)) == writing.UNFINISHED:
                    return RecordedGame(start.number, start.agents, states, moves)
                line = self._expect(_Action, expected, data)
                if line.player != state.current_player:
                    raise InputError(f"player {state.current_player} is to act, not {line.player}.")
                new_moves = [line.action]
            for move in new_moves:
                if states[-1].is_chance != state.is_chance:
                    raise InputError("the throw holds more outcomes than are due.")
                states.append(states[-1].apply(move))
                moves.append(move)

        claimed = self._expect(_Result, "the result").model_dump()
        actual = writing.result_of(state)
        if claimed != actual:
            raise InputError(f"the moves lead to {json.dumps(actual)}, not {json.dumps(claimed)}.")
        return RecordedGame(start.number, start.agents, states, moves)

    def _expect(self, schema: type[Line], what: str, data: dict[str, Any] | None = None) -> Line:
        """Parse `data`, or else the next line, by `schema`. Error messages call it `what`."""
        data = self._next(what) if data is None else data
        if not data.keys() & schema.model_fields:
            raise InputError(f"expected {what}, not {brief(data)}.")
        return schema.parse(data, f"expected {what}")

    def _next(self, what: str) -> dict[str, Any]:
        if (data := next(self._lines, None)) is None:
            raise InputError(f"the record is cut short: {what} should follow.")
        return data

    def _objects(self, file: IO[bytes]) -> Iterator[dict[str, Any]]:
        """Yield the object on each line, except for blank lines and those that are skipped."""
        lines = iter(lambda: file.readline(MAX_LINE), b"")
        for line_number, line in enumerate(lines, 1):
            self.line_number = line_number
            if len(line) == MAX_LINE:
                raise InputError(f"the line is longer than the limit of {MAX_LINE:,} bytes.")
            is_wanted = self._skip_to.search(line) if self._skip_to else line.strip()
            if is_wanted:
                self._skip_to = None
                yield parse_line(line)


def parse_line(line: bytes) -> dict[str, Any]:
    """The object on one line of a file in JSON Lines."""
    try:
        data = json.loads(line.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        reason = getattr(error, "msg", error)
        raise InputError(f"expected one JSON object on a line, in UTF-8 ({reason}).") from None
    if not isinstance(data, dict):
        raise InputError(f"expected a JSON object, not {brief(data)}.")
    return data
