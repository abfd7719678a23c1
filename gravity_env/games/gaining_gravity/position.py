"""The plain form of a Gaining Gravity position: its writer, and its reader with every check."""

from collections import Counter
from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import Field

from gravity_env.engine.compiler import Record
from gravity_env.engine.interface import DECISION, NOBODY, TRUNCATED, WON
from gravity_env.games.gaining_gravity.options import MAX_PIECES, MAX_PREY, ROWS, Options
from gravity_env.games.gaining_gravity.records import FACES, WAYS_TO_WIN
from gravity_env.games.state import impossible
from gravity_env.schema import Schema, Whole

_Weights = Annotated[list[Whole], Field(max_length=MAX_PREY)]
_Prey = Annotated[list[tuple[Whole, Whole, Whole]], Field(max_length=MAX_PREY)]
_Count = Annotated[Whole, Field(ge=0)]
_Player = Annotated[_Count, Field(le=1)]
_Die = Annotated[_Count, Field(le=FACES)]


class Piece(Schema):
    line: Whole = Field(ge=-ROWS, le=ROWS)
    column: _Count
    carrying: _Weights = []


class Position(Schema):
    pieces: tuple[list[Piece], list[Piece]]
    prey: tuple[_Prey, _Prey]
    banked: tuple[_Weights, _Weights]
    mover: _Player
    dice: tuple[_Die, _Die]
    moved_piece: Annotated[_Count, Field(lt=MAX_PIECES)] | None = None
    sets: tuple[_Count, _Count] = (0, 0)
    turn: _Count = 0
    winner: _Player | None = None
    reason: Literal["knock", "home", "tilt"] | None = None


def place(options: Options, player: int, square: int) -> tuple[int, int]:
    """The line and column of the square that `player` calls `square`."""
    row, column = divmod(options.squares - 1 - square if player else square, options.width)
    return row - ROWS, column


def _square(options: Options, player: int, line: int, column: int) -> int:
    square = (line + ROWS) * options.width + column
    return options.squares - 1 - square if player else square


@lru_cache(maxsize=64)  # a run saves thousands of positions at a time
def _prey_of(options: Options) -> list[list[tuple[int, tuple[int, int, int]]]]:
    """For each player, the number of each prey with its line, column and weight, in their order."""
    found = [
        [(*place(options, player, square), weight) for square, weight in options.prey.items()]
        for player in (0, 1)
    ]
    return [sorted(enumerate(own), key=lambda numbered: numbered[1]) for own in found]


def write(options: Options, state: Record) -> dict[str, Any]:
    def piece(player: int, number: int) -> dict[str, Any]:
        line, column = place(options, player, int(state["square"][player, number]))
        carrying = state["carried"][player, number, : state["carried_count"][player, number]]
        return {"line": line, "column": column, "carrying": carrying.tolist()}

    lying, every = state["lying"].tolist(), _prey_of(options)

    def prey(player: int) -> list[list[int]]:
        return [list(one) for number, one in every[player] if lying[player] >> number & 1]

    won, players = state["phase"] == WON, (0, 1)
    return {
        "pieces": [[piece(p, number) for number in range(len(options.pieces))] for p in players],
        "prey": [prey(p) for p in players],
        "banked": [state["banked"][p, : state["banked_count"][p]].tolist() for p in players],
        "mover": int(state["mover"]),
        "dice": state["dice"].tolist(),
        "moved_piece": None if state["moved_piece"] == NOBODY else int(state["moved_piece"]),
        "sets": state["sets"].tolist(),
        "turn": int(state["turn"]),
        "winner": int(state["winner"]) if won else None,
        "reason": WAYS_TO_WIN[state["reason"]] if won else None,
    }


def read(options: Options, data: object, state: Record) -> None:
    """Write a position into a blank state, all but the moment and the legal actions."""
    position = Position.parse(data, "Position")
    for player in (0, 1):
        _read_prey(options, position, player, state)
        _read_pieces(options, position, player, state)
    _check_squares(position)
    _read_progress(options, position, state)


def check_resumed(options: Options, state: Record) -> None:
    """The checks that need the moment and the legal actions."""
    moment, tilted = int(state["moment"]), abs(state["moment"]) > options.limit
    if state["phase"] == WON:
        winner, reason = state["winner"], WAYS_TO_WIN[state["reason"]]
        if reason == "tilt" and not (tilted and (moment > 0) == (winner == 0)):
            raise impossible(f"a moment of {moment} is no win by tilt for player {winner}")
    elif tilted and state["moved_piece"] == NOBODY:
        raise impossible(f"the moment, {moment}, is past {options.limit}, so the set is finished")
    elif state["phase"] == DECISION and not state["legal"]:
        raise impossible(f"the mover has no legal action with the dice {state['dice'].tolist()}")


def _read_prey(options: Options, position: Position, player: int, state: Record) -> None:
    layout = [(*place(options, player, square), w) for square, w in options.prey.items()]
    lying, banked = position.prey[player], position.banked[player]
    for prey in lying:
        if prey not in layout or lying.count(prey) > 1:
            raise impossible(
                f"player {player}'s prey {list(prey)} is not in the layout or is listed twice; "
                f"the layout has {sorted(map(list, layout))}"
            )
    missing = sorted(prey[2] for prey in layout if prey not in lying)
    held = sorted(banked + [w for piece in position.pieces[player] for w in piece.carrying])
    if held != missing:
        raise impossible(
            f"player {player} has carried or banked prey of weights {held}, "
            f"but the layout's prey that are off the board weigh {missing}"
        )
    if (len(banked) == len(layout)) != (position.reason == "home" and position.winner == player):
        raise impossible(
            f"player {player} has {len(banked)} of {len(layout)} prey home, "
            "and the set is finished by 'home' exactly when all are"
        )
    state["lying"][player] = sum(1 << layout.index(prey) for prey in lying)
    state["banked_count"][player] = len(banked)
    state["banked"][player, : len(banked)] = banked


def _read_pieces(options: Options, position: Position, player: int, state: Record) -> None:
    pieces, expected = position.pieces[player], len(options.pieces)
    if len(pieces) != expected:
        raise impossible(f"player {player} has {len(pieces)} pieces, but the layout {expected}")
    for number, piece in enumerate(pieces):
        name = f"player {player}'s piece {number}"
        if piece.column >= options.width:
            raise impossible(f"{name} is on column {piece.column} of 0 to {options.width - 1}")
        if piece.carrying and not options.carry:
            raise impossible(f"{name} carries prey, but the option carry is false")
        knocked = position.reason == "knock" and position.winner == player
        if piece.carrying and piece.line * (1 - 2 * player) >= 0 and not knocked:
            raise impossible(f"{name} carries prey on line {piece.line}, where it would unload")
        state["square"][player, number] = _square(options, player, piece.line, piece.column)
        state["load"][player, number] = sum(piece.carrying)
        state["carried_count"][player, number] = len(piece.carrying)
        state["carried"][player, number, : len(piece.carrying)] = piece.carrying


def _check_squares(position: Position) -> None:
    things = Counter((piece.line, piece.column) for side in position.pieces for piece in side)
    things.update(prey[:2] for side in position.prey for prey in side)
    shared = [square for square, count in things.items() if count > 1]
    if position.reason == "knock" and len(shared) != 1:
        raise impossible("after a knock two pieces share one square")
    if position.reason != "knock" and shared:
        raise impossible("two things are on line {}, column {}".format(*shared[0]))


def _read_progress(options: Options, position: Position, state: Record) -> None:
    """Read the dice, the score and whether the game is over."""
    winner, (high, low) = position.winner, position.dice
    if (winner is None) != (position.reason is None):
        raise impossible("winner and reason must both be given, or both be null")
    for player, sets in enumerate(position.sets):
        if sets > options.sets_to_win or (sets == options.sets_to_win) != (player == winner):
            raise impossible(
                f"player {player} has {sets} sets, and the match is finished, "
                f"with that player as its winner, at exactly {options.sets_to_win}"
            )
    if position.turn > options.max_turns:
        raise impossible(f"turn {position.turn} is past max_turns, {options.max_turns}")
    over = winner is not None or position.turn == options.max_turns
    if over and (high or low):
        raise impossible("the game is finished, so its dice must be [0, 0]")
    if not (over or high or low):
        raise impossible("both dice are used, but the mover needs one to play")
    if 0 < high < low:
        raise impossible(f"the higher die comes first, as in {[low, high]}")
    if (position.moved_piece is not None) != (bool(high) != bool(low)):
        raise impossible("moved_piece must name a piece if just one die is used, and else be null")
    if (position.moved_piece or 0) >= len(options.pieces):
        raise impossible(f"moved_piece must be at most {len(options.pieces) - 1}")
    state["phase"] = DECISION if not over else TRUNCATED if winner is None else WON
    state["winner"] = NOBODY if winner is None else winner
    state["reason"] = WAYS_TO_WIN.index(position.reason) if position.reason else 0
    state["moved_piece"] = NOBODY if position.moved_piece is None else position.moved_piece
    for name in ("mover", "dice", "sets", "turn"):
        state[name] = getattr(position, name)
