"""Gaining Gravity for a player who can only read and write: its rules, a position, and a notation.

The board is always told from the mover's seat, so the rules read the same for both players.
"""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, cast

from gravity_env.games.gaining_gravity.narration import DIRECTION_NAMES
from gravity_env.games.gaining_gravity.options import FIRST_BLUE_LINE, LAST_LINE, Options
from gravity_env.games.gaining_gravity.records import ACTIONS_PER_PIECE, DIRECTIONS
from gravity_env.games.state import State
from gravity_env.games.wording import Mention, Wording, listed

if TYPE_CHECKING:
    from gravity_env.games.gaining_gravity import GainingGravity

_NUMBER_WORDS = {"one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
_NUMBER = rf"(?:\d{{1,4}}|{'|'.join(_NUMBER_WORDS)})\b(?![.,]\d)"  # whole, unlike 2.5
_DIRECTION_WORD = r"(?:forwards?|back(?:wards?)?|left|right(?! now| away)|diagonal(?:ly)?)"
_BETWEEN_WORDS = r"[ -]{0,3}(?:and )?(?:to the )?"
_UNIT = r"(?: (?:squares?|spaces?|steps?))?"

# A leg, as in "forward-left 3", "3 squares forward and left" or "piece 1: back by 2". It must have
# a number before or after its direction.
_LEG = re.compile(
    # The piece, if it is named first.
    rf"\b(?:piece (?P<piece>\d{{1,4}})[ ,:-]{{1,3}}(?:moves? |goes )?(?:by )?)?"
    # A number before the direction, unless it is that of a line or a column.
    rf"(?:(?<![\d.])(?<!line )(?<!column )(?<!line -)(?P<before>{_NUMBER}){_UNIT} (?:to the )?)?"
    # Up to three words of direction.
    rf"(?P<direction>{_DIRECTION_WORD}(?:{_BETWEEN_WORDS}{_DIRECTION_WORD}){{0,2}})(?![a-z])"
    # A number after the direction, which more words of direction and another number may follow.
    rf"(?:[ :(-]{{0,3}}(?:by )?(?P<after>{_NUMBER}){_UNIT}\)?"
    rf"(?P<more>(?:{_BETWEEN_WORDS}(?:left|right(?! now| away)|diagonally)\b){{0,2}})"
    rf"(?P<third>(?<=[a-z]) \d)?)?"
    # The piece, if it is named last.
    rf"(?: with piece (?P<piece_last>\d{{1,4}})\b)?"
)


class GainingWording(Wording):
    """The `Wording` of Gaining Gravity. A move is one leg, written as in "forward-left 3"."""

    def rules(self, state: State) -> list[str]:
        options: Options = state.game.options
        if options.sets_to_win > 1:
            match = (
                f"The first player to win {options.sets_to_win} sets wins the game. Each set "
                "begins from the same layout, and the loser of a set starts the next."
            )
        else:
            match = "The game is one set."
        return [
            *_board_rules(options),
            *_leg_rules(options),
            *_winning_rules(options),
            f"{match} If a set has no winner after {options.max_turns} turns, counting both "
            "players' turns, nobody wins the game.",
        ]

    def position(self, state: State) -> str:
        game = cast("GainingGravity", state.game)
        position = state.to_dict()
        mover = position["mover"]
        sentences = [f"Turn {position['turn'] + 1} of the set. You are player {mover}."]
        if game.keeps_score:
            sets = position["sets"]
            sentences.append(
                f"Sets won: {sets[mover]} by you, and {sets[1 - mover]} by your rival."
            )
        sentences += _describe_player(game.options, position, mover)
        sentences += _describe_player(game.options, position, 1 - mover)
        moment = int(state.to_record()["moment"])
        sentences.append(f"The moment is {-moment if mover else moment}.")
        sentences.append(_task(game.options, position))
        return game.with_level_heading(state, "\n".join(sentences))

    def notation(self, state: State, action: int) -> str:
        piece, choice = divmod(action, ACTIONS_PER_PIECE)
        die, direction = divmod(choice, DIRECTIONS)
        face = int(state.to_record()["dice"][die])
        return _write_leg(state.game.options, piece, DIRECTION_NAMES[direction], face)

    def how_to_write(self, state: State) -> str:
        options: Options = state.game.options
        barred = () if options.sideways else ("left", "right")
        directions = [name for name in DIRECTION_NAMES if name not in barred]
        form = "piece P DIRECTION N" if len(options.pieces) > 1 else "DIRECTION N"
        return (
            f'A move is one leg, and you are asked again for the second. Write "{form}". N is the '
            f"number on the die, and DIRECTION is one of: {', '.join(directions)}."
        )

    def find_moves(self, state: State, text: str) -> Iterator[Mention]:
        options: Options = state.game.options
        position = state.to_dict()
        for found in _LEG.finditer(text):
            # In "I have the 2 left", or "all right, 3 ...", the word is not a direction.
            is_sideways = found["direction"] in ("left", "right")
            if is_sideways and not (options.sideways and found["after"]):
                continue
            if found["before"] or found["after"]:
                yield Mention(*found.span(), _read_leg(found, options, position))


def _board_rules(options: Options) -> list[str]:
    count = len(options.pieces)
    pieces = f"{count} pieces, and each weighs" if count > 1 else "one piece, which weighs"
    load = ", plus the prey that it carries" if options.carry else ""
    return [
        "Two players gather prey on a board that tilts like a see-saw. Pieces move on the lines "
        f"-5 to 5 and the columns 0 to {options.width - 1}, which are numbered here from your own "
        "seat. Your half has the positive lines, and your rival's half the negative ones. Your "
        "blue squares are the lines 6 and 7, and your rival's are -6 and -7.",
        f"A player has {pieces} {options.piece_weight}{load}. Your prey lies on your rival's "
        "half, and your rival's prey on yours. Every rule holds for your rival as it does for you.",
    ]


def _leg_rules(options: Options) -> list[str]:
    has_several = len(options.pieces) > 1
    who = ""
    if has_several and options.split_dice:
        who = " Any of your pieces may make either leg."
    elif has_several:
        who = " The same piece must make both legs."

    if options.sideways:
        sideways = "A leg may also go straight left or right."
    else:
        sideways = "No leg goes straight left or right."

    barred = ["off those lines or columns", "on your rival's prey"]
    if has_several:
        barred.append("on another piece of yours")
    if options.carry:
        barred.append("on a rival piece that weighs as much as the moving piece or more")
        taking = (
            "A piece that lands on your prey picks it up, and can carry any number. When it lands "
            "on line 0 or on your half, all that it carries goes to your blue squares."
        )
    else:
        barred.append("on a rival piece")
        taking = "When a piece lands on your prey, that prey goes straight to your blue squares."

    return [
        "A turn is a throw of two six-sided dice. Each die is one leg: a piece jumps exactly that "
        f"many squares in one direction, over anything in the way. You choose the order.{who} "
        "Equal dice give no bonus.",
        "Forward lowers the line, and back raises it. Left lowers the column, and right raises "
        f"it. A diagonal leg changes both the line and the column by the die's number. {sideways}",
        f"A leg may not end {', nor '.join(barred)}.",
        f"{taking} Line 6 holds the first {options.width} prey that get there, in the order in "
        "which they were taken, and line 7 holds the rest.",
        "If any first leg wins the set on landing, or leaves a legal second leg, you must choose "
        "such a leg. A die that has no legal leg is lost, and a turn that has none passes.",
    ]


def _winning_rules(options: Options) -> list[str]:
    at_once = "You win the set as soon as all your prey is on your blue squares."
    if options.carry:
        at_once += (
            " You also win it by a knock: a leg that lands on a rival piece which is lighter than "
            "the moving piece, before that unloads."
        )
    carried = " Carried prey is on its piece's line." if options.carry else ""
    return [
        at_once,
        "The moment is the sum of weight times line over all pieces and all prey, the blue "
        f"squares included.{carried} If a turn ends with a moment above {options.limit}, the board "
        f"tilts and you win the set, whoever moved. Below -{options.limit}, your rival wins it. "
        "The moment between the legs of a turn does not count.",
    ]


def _describe_player(options: Options, position: dict[str, Any], player: int) -> list[str]:
    """Sentences on one player's pieces and prey, as the mover sees them."""
    is_own = player == position["mover"]
    whose = "Your" if is_own else "Your rival's"

    def from_seat(line: int, column: int) -> tuple[int, int]:
        return (-line, options.width - 1 - column) if position["mover"] else (line, column)

    sentences = []
    for number, piece in enumerate(position["pieces"][player]):
        name = f"piece {number}" if len(options.pieces) > 1 else "piece"
        line, column = from_seat(piece["line"], piece["column"])
        load = ""
        if piece["carrying"]:
            load = f", and carries prey of weight {listed(piece['carrying'])}"
        sentences.append(f"{whose} {name} is on line {line}, column {column}{load}.")

    by_line: dict[int, list[str]] = {}
    lying = sorted(
        (*from_seat(line, column), weight) for line, column, weight in position["prey"][player]
    )
    for line, column, weight in lying:
        by_line.setdefault(line, []).append(f"column {column} (weight {weight})")
    for line, prey in by_line.items():
        sentences.append(f"{whose} prey on line {line}: {', '.join(prey)}.")
    if not lying:
        sentences.append(f"{whose} prey has all been taken.")

    banked = position["banked"][player]
    blue_lines = {FIRST_BLUE_LINE: banked[: options.width], LAST_LINE: banked[options.width :]}
    for line, weights in blue_lines.items():
        if weights:
            sentences.append(
                f"{whose} blue line {line if is_own else -line} holds prey of weight "
                f"{listed(weights)}."
            )
    if not banked:
        sentences.append(f"{whose} blue squares are empty.")
    return sentences


def _task(options: Options, position: dict[str, Any]) -> str:
    """The sentences that give the dice and ask for the next leg."""
    high, low = position["dice"]
    if high and low:
        return f"You threw {high} and {low}. Now make your first leg."
    piece = f" with piece {position['moved_piece']}" if len(options.pieces) > 1 else ""
    unused = f"Your first die, the {high}," if high else f"Your second die, the {low},"
    return f"You made your first leg{piece}. {unused} is left. Now make your second leg."


def _write_leg(options: Options, piece: int, direction: str, face: int) -> str:
    leg = f"{direction} {face}"
    return f"piece {piece} {leg}" if len(options.pieces) > 1 else leg


def _read_leg(found: re.Match[str], options: Options, position: dict[str, Any]) -> str | None:
    """The notation of the leg that a match of `_LEG` names, or `None` if the match is unclear."""
    direction = _read_direction(found["direction"] + (found["more"] or ""))

    numbers = [number for number in (found["before"], found["after"]) if number]
    faces = [_NUMBER_WORDS.get(number) or int(number) for number in numbers]
    # In "option 1 forward 3" the first number is no part of the leg, unless a die shows it too.
    if faces[0] != faces[-1] and faces[0] in position["dice"]:
        return None
    if found["more"] and found["third"]:  # "forward 1 left 1" can be one leg or two
        return None

    pieces = {int(piece) for piece in (found["piece"], found["piece_last"]) if piece}
    if len(options.pieces) == 1:
        pieces = {0}
    elif not pieces and not options.split_dice and position["moved_piece"] is not None:
        pieces = {position["moved_piece"]}  # no other piece may make the second leg
    if direction is None or len(pieces) != 1:
        return None
    return _write_leg(options, pieces.pop(), direction, faces[-1])


def _read_direction(words: str) -> str | None:
    """The name of the direction that some words give, or `None` if they give no single one."""
    along = [word for word in ("forward", "back") if word in words]
    across = [word for word in ("left", "right") if word in words]
    direction = "-".join(along + across)
    lacks_a_part = "diagonal" in words and not (along and across)
    return direction if direction in DIRECTION_NAMES and not lacks_a_part else None
