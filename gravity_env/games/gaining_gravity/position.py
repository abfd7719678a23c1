"""A position of Gaining Gravity as plain data: its writer, and its reader with every check.

Lines and columns are from player 0's seat here, while a state's squares are from their owner's.
"""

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

_Prey = tuple[int, int, int]  # line, column and weight
_Weights = Annotated[list[Whole], Field(max_length=MAX_PREY)]
_PreyList = Annotated[list[tuple[Whole, Whole, Whole]], Field(max_length=MAX_PREY)]
_Count = Annotated[Whole, Field(ge=0)]
_Player = Annotated[_Count, Field(le=1)]
_Die = Annotated[_Count, Field(le=FACES)]


class Piece(Schema):
    """Where a piece stands, and the weights of the prey that it carries, oldest first."""

    line: Whole = Field(ge=-ROWS, le=ROWS)
    column: _Count
    carrying: _Weights = []


class Position(Schema):
    """The fields of a position. Each pair is by player, except `dice`."""

    pieces: tuple[list[Piece], list[Piece]]
    prey: tuple[_PreyList, _PreyList]
    banked: tuple[_Weights, _Weights]
    mover: _Player
    dice: tuple[_Die, _Die]
    moved_piece: Annotated[_Count, Field(lt=MAX_PIECES)] | None = None
    sets: tuple[_Count, _Count] = (0, 0)
    turn: _Count = 0
    winner: _Player | None = None
    reason: Literal["knock", "home", "tilt"] | None = None


def _line_and_column(options: Options, player: int, square: int) -> tuple[int, int]:
    """The line and column of the square that `player` calls `square`."""
    if player == 1:
        square = options.squares - 1 - square
    row, column = divmod(square, options.width)
    return row - ROWS, column


def _square(options: Options, player: int, line: int, column: int) -> int:
    """The number by which `player` calls the square on a line and column."""
    square = (line + ROWS) * options.width + column
    return options.squares - 1 - square if player else square


def _layout_prey(options: Options, player: int) -> list[_Prey]:
    """All of a player's prey, in the order of their numbers."""
    return [
        (*_line_and_column(options, player, square), weight)
        for square, weight in options.prey.items()
    ]


@lru_cache(maxsize=64)  # a run saves thousands of positions at a time
def _sorted_prey(options: Options) -> list[list[tuple[int, _Prey]]]:
    """For each player, its prey with their numbers, sorted by line and column."""
    return [
        sorted(enumerate(_layout_prey(options, player)), key=lambda numbered: numbered[1])
        for player in (0, 1)
    ]


def write(options: Options, state: Record) -> dict[str, Any]:
    """The position of a state, as plain data."""
    lying = state["lying"].tolist()
    sorted_prey = _sorted_prey(options)

    def piece(player: int, number: int) -> dict[str, Any]:
        line, column = _line_and_column(options, player, int(state["square"][player, number]))
        carrying = state["carried"][player, number, : state["carried_count"][player, number]]
        return {"line": line, "column": column, "carrying": carrying.tolist()}

    def pieces(player: int) -> list[dict[str, Any]]:
        return [piece(player, number) for number in range(len(options.pieces))]

    def lying_prey(player: int) -> list[list[int]]:
        return [list(prey) for number, prey in sorted_prey[player] if (lying[player] >> number) & 1]

    def banked(player: int) -> list[int]:
        return state["banked"][player, : state["banked_count"][player]].tolist()

    is_won = state["phase"] == WON
    return {
        "pieces": [pieces(0), pieces(1)],
        "prey": [lying_prey(0), lying_prey(1)],
        "banked": [banked(0), banked(1)],
        "mover": int(state["mover"]),
        "dice": state["dice"].tolist(),
        "moved_piece": None if state["moved_piece"] == NOBODY else int(state["moved_piece"]),
        "sets": state["sets"].tolist(),
        "turn": int(state["turn"]),
        "winner": int(state["winner"]) if is_won else None,
        "reason": WAYS_TO_WIN[state["reason"]] if is_won else None,
    }


def read(options: Options, data: object, state: Record) -> None:
    """Check a position, and copy it into a blank state.

    `rules.resume` then works out the moment and the legal actions, for `check_resumed` to check.
    """
    position = Position.parse(data, "Position")
    for player in (0, 1):
        _read_prey(options, position, player, state)
        _read_pieces(options, position, player, state)
    _check_squares(position)
    _read_progress(options, position, state)


def check_resumed(options: Options, state: Record) -> None:
    """Make the checks that need the moment and the legal actions."""
    moment = int(state["moment"])
    is_tilted = abs(moment) > options.limit
    if state["phase"] == WON:
        winner, reason = state["winner"], WAYS_TO_WIN[state["reason"]]
        heavy_half = 0 if moment > 0 else 1
        if reason == "tilt" and not (is_tilted and winner == heavy_half):
            raise impossible(f"a moment of {moment} is no win by tilt for player {winner}")
    elif is_tilted and state["moved_piece"] == NOBODY:
        raise impossible(f"the moment, {moment}, is past {options.limit}, so the set is finished")
    elif state["phase"] == DECISION and not state["legal"]:
        raise impossible(f"the mover has no legal action with the dice {state['dice'].tolist()}")


def _read_prey(options: Options, position: Position, player: int, state: Record) -> None:
    """Read a player's lying and banked prey, and check that all its prey is accounted for."""
    layout = _layout_prey(options, player)
    lying = position.prey[player]
    banked = position.banked[player]
    for prey in lying:
        if prey not in layout or lying.count(prey) > 1:
            raise impossible(
                f"player {player}'s prey {list(prey)} is not in the layout or is listed twice; "
                f"the layout has {sorted(map(list, layout))}"
            )

    missing = sorted(
        weight for line, column, weight in layout if (line, column, weight) not in lying
    )
    carried = [weight for piece in position.pieces[player] for weight in piece.carrying]
    held = sorted(banked + carried)
    if held != missing:
        raise impossible(
            f"player {player} has carried or banked prey of weights {held}, "
            f"but the layout's prey that are off the board weigh {missing}"
        )

    is_all_home = len(banked) == len(layout)
    has_won_by_home = position.reason == "home" and position.winner == player
    if is_all_home != has_won_by_home:
        raise impossible(
            f"player {player} has {len(banked)} of {len(layout)} prey home, "
            "and the set is finished by 'home' exactly when all are"
        )

    state["lying"][player] = sum(1 << layout.index(prey) for prey in lying)
    state["banked_count"][player] = len(banked)
    state["banked"][player, : len(banked)] = banked


def _read_pieces(options: Options, position: Position, player: int, state: Record) -> None:
    pieces = position.pieces[player]
    expected = len(options.pieces)
    if len(pieces) != expected:
        raise impossible(f"player {player} has {len(pieces)} pieces, but the layout {expected}")

    # A knock ends the set before the piece unloads.
    has_knocked = position.reason == "knock" and position.winner == player
    for number, piece in enumerate(pieces):
        name = f"player {player}'s piece {number}"
        if piece.column >= options.width:
            raise impossible(f"{name} is on column {piece.column} of 0 to {options.width - 1}")
        if piece.carrying and not options.carry:
            raise impossible(f"{name} carries prey, but the option carry is false")
        own_line = piece.line if player == 0 else -piece.line
        if piece.carrying and own_line >= 0 and not has_knocked:
            raise impossible(f"{name} carries prey on line {piece.line}, where it would unload")

        state["square"][player, number] = _square(options, player, piece.line, piece.column)
        state["load"][player, number] = sum(piece.carrying)
        state["carried_count"][player, number] = len(piece.carrying)
        state["carried"][player, number, : len(piece.carrying)] = piece.carrying


def _check_squares(position: Position) -> None:
    """Check that no square holds two things, except the square of a knock."""
    occupants = Counter((piece.line, piece.column) for side in position.pieces for piece in side)
    occupants.update((line, column) for side in position.prey for line, column, _ in side)
    shared = [square for square, count in occupants.items() if count > 1]
    if position.reason == "knock" and len(shared) != 1:
        raise impossible("after a knock two pieces share one square")
    if position.reason != "knock" and shared:
        raise impossible("two things are on line {}, column {}".format(*shared[0]))


def _read_progress(options: Options, position: Position, state: Record) -> None:
    """Read the dice, the score and whether the game is over."""
    winner = position.winner
    if (winner is None) != (position.reason is None):
        raise impossible("winner and reason must both be given, or both be null")
    for player, sets in enumerate(position.sets):
        has_enough_sets = sets == options.sets_to_win
        if sets > options.sets_to_win or has_enough_sets != (player == winner):
            raise impossible(
                f"player {player} has {sets} sets, and the match is finished, "
                f"with that player as its winner, at exactly {options.sets_to_win}"
            )
    if position.turn > options.max_turns:
        raise impossible(f"turn {position.turn} is past max_turns, {options.max_turns}")

    high, low = position.dice
    is_over = winner is not None or position.turn == options.max_turns
    if is_over and (high or low):
        raise impossible("the game is finished, so its dice must be [0, 0]")
    if not (is_over or high or low):
        raise impossible("both dice are used, but the mover needs one to play")
    if 0 < high < low:
        raise impossible(f"the higher die comes first, as in {[low, high]}")
    is_between_legs = bool(high) != bool(low)
    if (position.moved_piece is not None) != is_between_legs:
        raise impossible("moved_piece must name a piece if just one die is used, and else be null")
    if (position.moved_piece or 0) >= len(options.pieces):
        raise impossible(f"moved_piece must be at most {len(options.pieces) - 1}")

    if not is_over:
        state["phase"] = DECISION
    elif winner is None:
        state["phase"] = TRUNCATED
    else:
        state["phase"] = WON
    state["winner"] = NOBODY if winner is None else winner
    state["reason"] = WAYS_TO_WIN.index(position.reason) if position.reason else 0
    state["moved_piece"] = NOBODY if position.moved_piece is None else position.moved_piece
    for name in ("mover", "dice", "sets", "turn"):
        state[name] = getattr(position, name)
