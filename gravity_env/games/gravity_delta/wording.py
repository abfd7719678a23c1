"""Gravity Delta for a player who can only read and write: its rules, a position, and a notation."""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, cast

from gravity_env.games.gravity_delta.records import (
    FIRST_PUSH,
    FIRST_SHOVE,
    GREEN_DICE,
    YELLOW_DICE,
)
from gravity_env.games.gravity_delta.track import BLACK_HOLE
from gravity_env.games.state import State
from gravity_env.games.wording import Mention, Wording, listed

if TYPE_CHECKING:
    from gravity_env.games.gravity_delta import GravityDelta

SIZES = {"green": GREEN_DICE, "yellow": YELLOW_DICE}
PULLS = {1: "Your pull is forward.", -1: "Your pull is back.", 0: "You have no pull."}

# A die, as in "green d8", "the d8 green", "green d8 (5)" or "green 5". The first group
# matches its colour and its number, in either order. The rest matches a face that may follow.
_DIE = re.compile(
    r"""\b(?: d(?P<size_first>\d{1,4})\ (?P<colour_last>green|yellow)\b(?![:\ ]{1,2}d\d)
            | (?P<colour>green|yellow) (?:\ die)? [ :=(-]{0,3}
              (?P<is_size>d\ ?)? (?P<number>\d{1,4})\b
        )
        (?: \ die\b )?
        (?: (?:\ ?[:=(]\ ?|\ \(?(?:shows|showing|value)\ ) (?P<face>\d{1,4})\b (?!\ ?[-+]) )?
        \)?""",
    re.VERBOSE,
)
# What may join two dice that belong together, such as a comma or "and the".
_BETWEEN_DICE = re.compile(r"[ ,+&\n-]{0,4}(?:(?:and|with|minus) )?(?:(?:the|a) )?")

# A shove or a push, as in "shove player 2 back" or "push my riders by 3 toward home".
_HOW_FAR = r"(?: (?:by )?\d{1,4}(?: spaces?)?)?"
_DIRECTION = (
    r"[ ,:-]{1,3}(?:(?P<forward>forwards?|(?:to|towards?) (?:the )?home(?: ship)?)"
    r"|back(?:wards?)?|(?:to|towards?) (?:the )?black hole)\b"
)
_SHOVE_OR_PUSH = re.compile(
    rf"\b(?:shove (?:player|p)[ -]?(?P<player>\d{{1,4}})(?:'s marker)?"
    rf"|push (?:(?:my|the|your) )?riders?){_HOW_FAR}{_DIRECTION}{_HOW_FAR}"
)


class DeltaWording(Wording):
    """The prompts of Gravity Delta, and the reader of the moves in a reply."""

    def rules(self, state: State) -> list[str]:
        options = _options(state)
        green = listed(f"d{size}" for size in GREEN_DICE[: options.players])
        yellow = listed(f"d{size}" for size in YELLOW_DICE[: options.players])
        order = ", ".join(map(str, range(options.players)))
        return [
            f"{options.players} players race their markers along a track. All start on space 0, "
            f"the Black Hole. Space {options.track_length} is the Home Ship. Forward is toward the "
            "Home Ship, and back is toward the Black Hole. A marker that would pass an end of the "
            "track stops there.",
            "The first marker to reach the Home Ship wins for its owner, whoever moved it. If a "
            "stack arrives, its lowest marker wins.",
            f"Each round begins with a throw of the green {green} and the yellow {yellow}. A dN "
            f"shows 1 to N. From the round's starter on, in the order {order} and round again, "
            "each player takes one green and one yellow die of those that are left, and plays "
            "them at once. The player after the starter starts the next round.",
            "If your two dice differ, you move green minus yellow spaces in the direction of your "
            "pull. A negative number moves you the opposite way.",
            "The masses are the Home Ship and each marker that is neither in the Black Hole nor "
            "on your own space. Your pull points at the nearest mass. If the nearest on both "
            "sides are equally far, it points to the side with more masses. If that is a tie "
            "too, you have no pull, and do not move.",
            "A marker or a stack that lands on an occupied space goes on top, except in the Black "
            "Hole, which has no stacks. The markers above yours are your riders. Your move "
            "carries them along, and leaves those below you.",
            "Equal dice are doubles, and do not move you. Instead you must then shove or push, by "
            "the number on one of them. A shove moves one other player's marker forward or back, "
            "alone, even out of a stack. A marker in the Black Hole cannot be shoved back. A push "
            "needs riders: they all go one way, and you go as far the other way.",
            f"If nobody has won by the end of round {options.max_rounds}, nobody wins.",
        ]

    def position(self, state: State) -> str:
        game = cast("GravityDelta", state.game)
        position = state.to_dict()
        mover = position["mover"]
        lines = [
            f"Round {position['round'] + 1}, started by player {position['starter']}. "
            f"You are player {mover}.",
            *(_describe_marker(position, player) for player in range(game.num_players)),
        ]
        for colour in SIZES:
            dice = [f"d{size} shows {face}" for size, face in _dice_left(position, colour).items()]
            lines.append(f"The {colour} dice left: {', '.join(dice) or 'none'}.")
        if position["doubles"]:
            lines.append(f"You took doubles. Now shove or push by {position['doubles']}.")
        else:
            lines.append(f"{PULLS[game.pull(state)]} Now take a green and a yellow die.")
        return game.with_level_heading(state, "\n".join(lines))

    def notation(self, state: State, action: int) -> str:
        if action < FIRST_SHOVE:
            green_die, yellow_die = divmod(action, 4)
            return _draft_notation(GREEN_DICE[green_die], YELLOW_DICE[yellow_die])
        is_forward = action % 2 == 0
        if action >= FIRST_PUSH:
            return _doubles_notation(None, is_forward)
        seats_on = (action - FIRST_SHOVE) // 2 + 1
        mover = int(state.to_record()["mover"])
        return _doubles_notation((mover + seats_on) % state.game.num_players, is_forward)

    def how_to_write(self, state: State) -> str:
        return (
            'To take dice, write "green dX yellow dY". X and Y are the sizes of the dice, not the '
            'numbers that they show. After doubles, write "shove player N WAY" or "push riders '
            'WAY". WAY is "forward" or "back", and says where the other markers go.'
        )

    def find_moves(self, state: State, text: str) -> Iterable[Mention]:
        position = state.to_dict()
        return _doubles_in(text) if position["doubles"] else _drafts_in(text, position)


def _options(state: State) -> Any:
    """The options of the state's own level."""
    return cast("GravityDelta", state.game).options_at(state.to_record())


def _describe_marker(position: dict[str, Any], player: int) -> str:
    markers = list(zip(position["spaces"], position["heights"], strict=True))
    space, height = markers[player]
    name = f"Player {player} (you)" if player == position["mover"] else f"Player {player}"
    if space == BLACK_HOLE:
        return f"{name} is on space 0, in the Black Hole."
    if height:
        return f"{name} is on space {space}, on top of player {markers.index((space, height - 1))}."
    return f"{name} is on space {space}."


def _dice_left(position: dict[str, Any], colour: str) -> dict[int, int]:
    """The face of each die that is not taken, by its size."""
    dice = zip(SIZES[colour], position[colour], strict=False)
    return {size: face for size, face in dice if face}


def _draft_notation(green_size: int, yellow_size: int) -> str:
    return f"green d{green_size} yellow d{yellow_size}"


def _doubles_notation(shoved: int | None, is_forward: bool) -> str:
    """The notation of a shove of the player `shoved`, or of a push if that is `None`."""
    phrase = "push riders" if shoved is None else f"shove player {shoved}"
    return f"{phrase} {'forward' if is_forward else 'back'}"


def _doubles_in(text: str) -> Iterator[Mention]:
    """Each shove or push that a text mentions."""
    for found in _SHOVE_OR_PUSH.finditer(text):
        shoved = int(found["player"]) if found["player"] else None
        yield Mention(*found.span(), _doubles_notation(shoved, bool(found["forward"])))


def _drafts_in(text: str, position: dict[str, Any]) -> Iterator[Mention]:
    """Each pair of a green and a yellow die that a text mentions.

    A run of dice that does not split into such pairs is taken for a list, and not for moves.
    """
    for run in _runs_of_dice(text):
        pairs = list(zip(run[::2], run[1::2], strict=False))
        if len(run) % 2 or any(_colour(first) == _colour(second) for first, second in pairs):
            continue
        for first, second in pairs:
            sizes = {_colour(die): _size(die, position) for die in (first, second)}
            green, yellow = sizes["green"], sizes["yellow"]
            notation = None if green is None or yellow is None else _draft_notation(green, yellow)
            yield Mention(first.start(), second.end(), notation)


def _runs_of_dice(text: str) -> list[list[re.Match[str]]]:
    """The dice that a text mentions, grouped where only `_BETWEEN_DICE` separates them."""
    runs: list[list[re.Match[str]]] = []
    for die in _DIE.finditer(text):
        if runs and _BETWEEN_DICE.fullmatch(text, runs[-1][-1].end(), die.start()):
            runs[-1].append(die)
        else:
            runs.append([die])
    return runs


def _colour(die: re.Match[str]) -> str:
    return die["colour"] or die["colour_last"]


def _size(die: re.Match[str], position: dict[str, Any]) -> int | None:
    """The size of the die that a mention means, or `None` if that is unclear.

    A number without a "d" can be a size or a face, and must fit exactly one die that is left. A
    size is unclear if it comes with a face that another die shows and this one does not.
    """
    left = _dice_left(position, _colour(die))
    number = int(die["size_first"] or die["number"])
    if die["size_first"] or die["is_size"]:
        face = int(die["face"] or 0)
        is_contradicted = face in left.values() and face != left.get(number)
        return None if is_contradicted else number
    meant = [size for size, face in left.items() if number in (size, face)]
    return meant[0] if len(meant) == 1 else None
