"""Gravity Delta in plain text."""

from typing import Any

from gravity_env.games.gravity_delta.options import Options
from gravity_env.games.gravity_delta.records import GREEN_DICE, YELLOW_DICE

SPACES_PER_ROW = 70
PULLS = {1: "toward the Home Ship", -1: "toward the Black Hole", 0: "cancelled"}


def draw_text(options: Options, position: dict[str, Any], pull: int) -> str:
    """The track from the Black Hole (@) to the Home Ship (H), with the markers above it."""
    spaces, home = position["spaces"], options.track_length
    markers = {}
    for player, (space, height) in enumerate(zip(spaces, position["heights"], strict=True)):
        markers[space, height if space else spaces[:player].count(0)] = str(player)

    rows = []
    for first in range(0, home + 1, SPACES_PER_ROW):
        stretch = range(first, min(first + SPACES_PER_ROW, home + 1))
        for height in reversed(range(max(map(spaces.count, stretch)))):
            rows.append("".join(markers.get((space, height), " ") for space in stretch).rstrip())
        ends = {0: "@", home: "H"}
        rows.append("".join(ends.get(space, "." if space % 5 else "+") for space in stretch))
        rows.append("".join(f"{space:<10}" for space in stretch[::10]).rstrip())
    for colour, sizes in (("green", GREEN_DICE), ("yellow", YELLOW_DICE)):
        dice = zip(position[colour], sizes, strict=False)
        rows.append(f"{colour:<7}" + "  ".join(f"d{size}:{face or '-'}" for face, size in dice))
    rows.append(f"round {position['round']}, started by player_{position['starter']}")
    return "\n".join([*rows, _status(options, position, pull)])


def _status(options: Options, position: dict[str, Any], pull: int) -> str:
    if position["winner"] is not None:
        return f"player_{position['winner']} wins"
    if position["round"] == options.max_rounds:
        return "stopped at max_rounds"
    if position["doubles"]:
        return f"player_{position['mover']} to shove or push by {position['doubles']}"
    return f"player_{position['mover']} to draft; the pull is {PULLS[pull]}"
