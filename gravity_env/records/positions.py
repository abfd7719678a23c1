"""Files of positions: decisions with the value of every action. docs/exams.md has the format."""

import gzip
import hashlib
import io
import json
import os
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Annotated, Any

import numpy as np
from pydantic import Field

from gravity_env.engine.interface import NOBODY, Array
from gravity_env.errors import InputError, brief
from gravity_env.games.game import Game
from gravity_env.games.mistakes import mistaken_actions, themes_of
from gravity_env.games.stamp import GameStamp
from gravity_env.games.state import MAX_STATES, State, States
from gravity_env.records.replay import MAX_LINE, parse_line
from gravity_env.schema import Real, Schema, Whole
from gravity_env.storage.files import check_size, new_file, replacing
from gravity_env.storage.formats import Format

FORMAT = Format("positions")
MAX_POSITIONS = MAX_STATES
DIGITS = 6  # the decimal places of a value in a file
_GZIP_MAGIC = b"\x1f\x8b"

_Probability = Annotated[Real, Field(ge=0, le=1)]


class Provenance(Schema):
    """Where some positions and their values came from."""

    opponent: str | None = None  # the agent that the values assume in the other seats
    estimate: bool = True  # false if the values are the solver's
    judge: str | None = None  # the agent that estimated the values
    played_by: list[str] = []  # the agents whose decisions they are
    exam: str | None = None  # the shipped exam that they belong to, with its version


class _Header(GameStamp, Provenance):
    """The first line of a file."""

    format: str
    version: int
    positions: Annotated[Whole, Field(ge=0)] | None = None  # so that a cut file is noticed


class _Line(Schema):
    """Any later line: one decision, with numbers for its legal actions."""

    position: dict[str, Any]
    values: dict[int, _Probability]
    errors: dict[int, _Probability] | None = None
    themes: list[str] | None = None
    played: Whole | None = None


@dataclass(frozen=True, repr=False)
class Positions:
    """Decisions of one game, with each action's chance to win. Get them from `read_positions`.

    Attributes:
        states: the decisions.
        values: the mover's chance after each action, as (decisions, actions); NaN if illegal.
        themes: for each decision, the mistakes that can be made in it.
        played: the action that was played in each, or -1.
        provenance: where they came from.
        errors: the values' standard errors, if they come from rollouts.
        sha256: the digest of the file that they were read from.
    """

    states: States
    values: Array
    themes: Sequence[tuple[str, ...]]
    played: Array
    provenance: Provenance
    errors: Array | None = None
    sha256: str | None = None

    def __len__(self) -> int:
        return len(self.states)

    def __getitem__(self, index: slice | Array) -> "Positions":
        """Select some positions, as in `exam[:200]`. Any prefix of an exam is a fair sample."""
        rows = np.atleast_1d(np.arange(len(self))[index])
        return replace(
            self,
            states=self.states[rows],
            values=self.values[rows],
            themes=[self.themes[row] for row in rows],
            played=self.played[rows],
            errors=None if self.errors is None else self.errors[rows],
            sha256=None,
        )

    def __repr__(self) -> str:
        return f"<{len(self):,} Positions of {self.states.game!r}>"

    def save(self, path: str | Path) -> None:
        """Write a new file. It is compressed if its name ends in `.gz`."""
        path = new_file(path)
        with replacing(path) as draft, draft.open("wb") as file:
            if path.suffix != ".gz":
                file.writelines(self._lines())
                return
            # With no name and no time in it, the same positions give the same bytes.
            with gzip.GzipFile(filename="", mode="wb", fileobj=file, mtime=0) as compressed:
                compressed.writelines(self._lines())

    def _lines(self) -> Iterator[bytes]:
        stamp = GameStamp.of(self.states.game).model_dump(exclude_defaults=True)
        provenance = self.provenance.model_dump(exclude_none=True)
        yield _encoded(FORMAT.header | stamp | provenance | {"positions": len(self)})

        for row, state in enumerate(self.states):
            legal = state.legal_actions()
            line = {"position": state.to_dict(), "values": _by_action(self.values[row], legal)}
            if self.errors is not None:
                line["errors"] = _by_action(self.errors[row], legal)
            played = None if self.played[row] == NOBODY else int(self.played[row])
            yield _encoded(line | {"themes": self.themes[row], "played": played})


def _by_action(row: Array, legal: list[int]) -> dict[Any, float]:
    return dict(zip(legal, row[legal].clip(0, 1).round(DIGITS).tolist(), strict=True))


def _encoded(line: dict[str, Any]) -> bytes:
    return f"{json.dumps(line, allow_nan=False)}\n".encode()


def read_file(path: str | Path, game: Game | None = None, trust: bool = False) -> Positions:
    """The positions in a file, each checked against the rules; see `read_positions`."""
    path = Path(os.path.expanduser(path))
    content = content_of(path)
    reader = _Reader(content)
    try:
        return reader.positions(game, trust, hashlib.sha256(content).hexdigest())
    except InputError as error:
        raise InputError(f"{path}, line {reader.line_number}: {error}") from None


def game_in_file(path: str | Path, trust: bool = False) -> Game:
    """The game that a file of positions is for. Only its header is checked."""
    path = Path(os.path.expanduser(path))
    reader = _Reader(content_of(path))
    try:
        return reader.header().load_game(trust)
    except InputError as error:
        raise InputError(f"{path}, line {reader.line_number}: {error}") from None


def content_of(path: Path) -> bytes:
    """The bytes of a file of positions. A missing or oversized file raises `InputError`."""
    if not path.is_file():
        raise InputError(
            f"There is no file of positions {path}. "
            "`gravity grade AGENT --save-positions FILE` writes one."
        )
    check_size(path)
    return path.read_bytes()


def differing_rules(one: Game, other: Game) -> list[str]:
    """The options in which two games of one class differ, except those that limit an episode."""
    own = one.options_dict()
    others = other.options_dict()
    return [key for key in own if own[key] != others[key] and key not in one.episode_options]


class _Reader:
    """Parses a file of positions, and keeps the current line's number for error messages."""

    def __init__(self, content: bytes):
        self.line_number = 1
        self._objects = self._each_object(content)

    def header(self) -> _Header:
        if (first := next(self._objects, None)) is None:
            raise InputError("the file is empty, where a header should be.")
        return _Header.parse(FORMAT.upgraded(first, "this"), "the header")

    def positions(self, wanted: Game | None, trust: bool, sha256: str) -> Positions:
        """Read the whole file. If a game is `wanted`, the positions must be for its rules."""
        header = self.header()
        game = _checked_game(header.load_game(trust), wanted)

        states: list[State] = []
        lines = []
        for data in self._objects:
            if len(states) in (header.positions, MAX_POSITIONS):
                raise _too_many_lines_error(header, data)
            line = _Line.parse(data, "expected a position with its values")
            states.append(_checked_state(game, line))
            line.position.clear()  # it would take most of the memory
            lines.append(line)

        if len(states) < (header.positions or 0):
            raise InputError(
                f"the file is cut short: it ends after {len(states):,} of the {header.positions:,} "
                'positions that its header counts. If you removed some, correct "positions" there.'
            )
        if not states:
            raise InputError("the file holds no positions.")
        provenance = Provenance(**header.model_dump(include=set(Provenance.model_fields)))
        return _as_positions(States.of(game, states), lines, provenance, sha256)

    def _each_object(self, content: bytes) -> Iterator[dict[str, Any]]:
        try:
            text = _as_text(content)
            lines = iter(lambda: text.readline(MAX_LINE), "")
            for line_number, line in enumerate(lines, 1):
                self.line_number = line_number
                if len(line) == MAX_LINE:
                    raise InputError(f"the line is longer than the limit of {MAX_LINE:,} bytes.")
                if line.strip():
                    yield parse_line(line.encode(errors="surrogateescape"))
        except (EOFError, zlib.error, gzip.BadGzipFile, UnicodeError) as error:
            raise InputError(f"the file is cut short or damaged from here on ({error}).") from None


def _as_text(content: bytes) -> IO[str]:
    """The lines of a file, which may be compressed, with any line ends and any byte-order mark."""
    file: Any = io.BytesIO(content)
    if content.startswith(_GZIP_MAGIC):
        file = gzip.GzipFile(fileobj=file)
    encoding = json.detect_encoding(file.read(4))
    file.seek(0)
    return io.TextIOWrapper(file, encoding, errors="surrogateescape")


def _checked_game(found: Game, wanted: Game | None) -> Game:
    """The game to read the positions for: `wanted` if it is given and fits, else the file's."""
    if wanted is None:
        return found
    if found.id != wanted.id:
        raise InputError(f"these positions are for {found!r}, not for {wanted!r}.")
    if differing := differing_rules(found, wanted):
        raise InputError(
            f"these positions are for {found!r}, not for {wanted!r}: "
            f"the rules differ in {' and '.join(differing)}."
        )
    return wanted


def _too_many_lines_error(header: _Header, data: dict[str, Any]) -> InputError:
    """The error for the line `data`, which follows the last position that the file may hold."""
    if "format" in data:
        return InputError(
            'a second header follows. To join files, keep only the first, and correct "positions".'
        )
    if header.positions is None or header.positions > MAX_POSITIONS:
        return InputError(f"a file may hold at most {MAX_POSITIONS:,} positions.")
    return InputError(
        f"the file goes on after the {header.positions:,} positions that its header counts. "
        'If you added lines, correct "positions" there.'
    )


def _checked_state(game: Game, line: _Line) -> State:
    """The decision on a line, once the line's actions are checked against the legal ones."""
    state = game.state_from_dict(line.position)
    legal = state.legal_actions()
    if not legal:
        raise InputError("the position is finished, so it holds no decision.")
    for key, numbers in (("values", line.values), ("errors", line.errors)):
        if numbers is None or sorted(numbers) == legal:
            continue
        if illegal := [action for action in numbers if action not in legal]:
            complaint = f"has the illegal action {brief(illegal[0])}"
        else:
            complaint = f"lacks the action {min(set(legal) - set(numbers))}"
        raise InputError(f'"{key}" {complaint}. The legal actions are {legal}.')
    if line.played not in (None, *legal):
        raise InputError(
            f'"played" is the illegal action {brief(line.played)}. The legal actions are {legal}.'
        )
    return state


def _as_positions(
    states: States, lines: list[_Line], provenance: Provenance, sha256: str
) -> Positions:
    """Gather the lines into arrays. Where a line names no themes, they are worked out."""
    legal = states.action_mask
    values = np.full(legal.shape, np.nan)
    errors = np.where(legal, 0.0, np.nan)
    for row, line in enumerate(lines):
        values[row, list(line.values)] = list(line.values.values())
        if line.errors:
            errors[row, list(line.errors)] = list(line.errors.values())

    themes = [tuple(line.themes or ()) for line in lines]
    unmarked = np.flatnonzero([line.themes is None for line in lines])
    found = themes_of(mistaken_actions(states[unmarked], values[unmarked]), len(unmarked))
    for row, names in zip(unmarked.tolist(), found, strict=True):
        themes[row] = names

    return Positions(
        states=states,
        values=values,
        themes=themes,
        played=np.array([NOBODY if line.played is None else line.played for line in lines]),
        provenance=provenance,
        errors=errors if any(line.errors for line in lines) else None,
        sha256=sha256,
    )
