"""Gravity Delta in plain text."""

from typing import Any

from gravity_env.games.gravity_delta.options import Options
from gravity_env.games.gravity_delta.records import GREEN_DICE, YELLOW_DICE
from gravity_env.games.gravity_delta.track import BLACK_HOLE

SPACES_PER_ROW = 70
PULLS = {1: "toward the Home Ship", -1: "toward the Black Hole", 0: "cancelled"}


def draw_text(options: Options, position: dict[str, Any], pull: int) -> str:
    """The track from the Black Hole (@) to the Home Ship (H), with the markers above it."""
    spaces = position["spaces"]
    home_ship = options.track_length
    markers = {}  # by space and height
    for player, (space, height) in enumerate(zip(spaces, position["heights"], strict=True)):
        if space == BLACK_HOLE:  # all heights are 0 there, so the markers are piled up by seat
            height = spaces[:player].count(BLACK_HOLE)
        markers[space, height] = str(player)

    lines = []
    for first in range(0, home_ship + 1, SPACES_PER_ROW):
        row = range(first, min(first + SPACES_PER_ROW, home_ship + 1))
        tallest = max(spaces.count(space) for space in row)
        for height in reversed(range(tallest)):
            lines.append("".join(markers.get((space, height), " ") for space in row).rstrip())
        lines.append("".join(_symbol(space, home_ship) for space in row))
        lines.append("".join(f"{space:<10}" for space in row[::10]).rstrip())

    for colour, sizes in (("green", GREEN_DICE), ("yellow", YELLOW_DICE)):
        dice = zip(position[colour], sizes, strict=False)
        lines.append(f"{colour:<7}" + "  ".join(f"d{size}:{face or '-'}" for face, size in dice))
    lines.append(f"round {position['round']}, started by player_{position['starter']}")
    return "\n".join([*lines, _status(options, position, pull)])


def _symbol(space: int, home_ship: int) -> str:
    if space == BLACK_HOLE:
        return "@"
    if space == home_ship:
        return "H"
    return "+" if space % 5 == 0 else "."


def _status(options: Options, position: dict[str, Any], pull: int) -> str:
    if position["winner"] is not None:
        return f"player_{position['winner']} wins"
    if position["round"] == options.max_rounds:
        return "stopped at max_rounds"
    if position["doubles"]:
        return f"player_{position['mover']} to shove or push by {position['doubles']}"
    return f"player_{position['mover']} to draft; the pull is {PULLS[pull]}"
