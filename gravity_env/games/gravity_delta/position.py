"""The plain form of a Gravity Delta position: its writer, and its reader with every check."""

from typing import Annotated, Any

from pydantic import Field

from gravity_env.engine.compiler import Record
from gravity_env.engine.interface import DECISION, NOBODY, TRUNCATED, WON
from gravity_env.games.gravity_delta.options import Options
from gravity_env.games.gravity_delta.records import (
    ARRIVED,
    GREEN_DICE,
    SENT,
    YELLOW_DICE,
)
from gravity_env.games.gravity_delta.track import BLACK_HOLE, pack, unpack
from gravity_env.games.state import impossible
from gravity_env.schema import Schema, Whole

_Count = Annotated[Whole, Field(ge=0)]
_DICE = ("green", "yellow")
_NUMBERS = ("starter", "mover", "doubles", "round")


class Position(Schema):
    """The fields of the plain form. docs/gravity-delta.md explains each."""

    spaces: list[_Count]
    heights: list[_Count]
    green: list[_Count]
    yellow: list[_Count]
    starter: _Count
    mover: _Count
    doubles: _Count = 0
    round: _Count = 0
    winner: _Count | None = None


def write(options: Options, state: Record) -> dict[str, Any]:
    """The plain form of a decision or a finished game."""
    spaces, heights = unpack(int(state["track"]), options.players)
    return {
        "spaces": spaces,
        "heights": heights,
        **{name: state[name][: options.players].tolist() for name in _DICE},
        **{name: int(state[name]) for name in _NUMBERS},
        "winner": int(state["winner"]) if state["phase"] == WON else None,
    }


def read(options: Options, data: object, state: Record) -> None:
    """Check a plain form and write it into a blank state. `rules.resume` adds the legal actions."""
    position = Position.parse(data, "Position")
    players = options.players
    for name in ("spaces", "heights", *_DICE):
        count = len(getattr(position, name))
        if count != players:
            raise impossible(f"{name} has {count} entries, but there are {players} players")
    for name in ("starter", "mover", "winner"):
        seat = getattr(position, name)
        if seat is not None and seat >= players:
            raise impossible(f"{name} must be a player from 0 to {players - 1}, not {seat}")
    truncated = position.round == options.max_rounds
    if position.round > options.max_rounds or (truncated and position.winner is not None):
        raise impossible(f"the game is finished after max_rounds, {options.max_rounds} rounds")
    _check_track(options, position)
    _check_dice(players, position, truncated)

    state["track"] = pack(position.spaces, position.heights)
    for name in _DICE:
        state[name][:players] = getattr(position, name)
    for name in _NUMBERS:
        state[name] = getattr(position, name)
    if position.winner is None:
        state["phase"] = TRUNCATED if truncated else DECISION
        state["winner"] = NOBODY
    else:
        state["phase"] = WON
        state["winner"] = position.winner
        state["reason"] = ARRIVED if position.winner == position.mover else SENT


def _check_track(options: Options, position: Position) -> None:
    """Refuse a marker off the track, a gap in a stack, or a winner that the track denies."""
    markers = list(zip(position.spaces, position.heights, strict=True))
    home = options.track_length
    for space in set(position.spaces):
        if space > home:
            raise impossible(f"space {space} is past the Home Ship, which is on {home}")
        heights = sorted(height for its_space, height in markers if its_space == space)
        expected = [0] * len(heights) if space == BLACK_HOLE else list(range(len(heights)))
        if heights != expected:
            raise impossible(f"the heights on space {space} must be {expected}, not {heights}")

    arrived = markers.index((home, 0)) if home in position.spaces else None
    if arrived is not None and position.winner != arrived:
        raise impossible(f"player {arrived} is at the Home Ship, and has won a finished game")
    if arrived is None and position.winner is not None:
        raise impossible(f"the winner, player {position.winner}, is not at the Home Ship")


def _check_dice(players: int, position: Position, truncated: bool) -> None:
    """Refuse an impossible face, or taken dice that do not match the players who have drafted."""
    if position.doubles and (truncated or position.winner is not None):
        raise impossible("the game is finished, so doubles must be 0")

    drafted = (position.mover - position.starter) % players
    if position.doubles or position.winner is not None:
        drafted += 1  # the mover has taken its dice too
    if truncated:
        drafted = players

    for colour, sizes in (("green", GREEN_DICE), ("yellow", YELLOW_DICE)):
        dice = list(zip(getattr(position, colour), sizes, strict=False))
        for face, size in dice:
            if face > size:
                raise impossible(f"the {colour} d{size} cannot show {face}")
        taken = [size for face, size in dice if face == 0]
        if len(taken) != drafted:
            raise impossible(
                f"with starter {position.starter}, mover {position.mover}, doubles "
                f"{position.doubles} and round {position.round}, {drafted} {colour} dice "
                f"must be taken (0), not {len(taken)}"
            )
        if position.doubles > max(taken, default=0):
            raise impossible(f"no {colour} die that is taken could show {position.doubles}")
