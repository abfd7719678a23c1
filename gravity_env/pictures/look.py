"""The colours and the players' emblems, which all games share."""

import random
from functools import cache

from gravity_env.pictures.scene import (
    Box,
    Point,
    Polygon,
    Scene,
    Shape,
    Text,
    circle,
    regular_polygon,
)

WIDTH = 720  # of a picture, in pixels
NARROW = 390  # the width of a picture for a phone

NIGHT = "#0e1326"  # the background
PANEL = "#1a2140"  # a surface on the background
RAISED = "#2b3560"  # a lighter surface
INK = "#eef1fb"  # text
FAINT = "#98a2c8"  # less important text
GOLD = "#ffe08a"  # highlights

PLAYERS = ("#ff9a57", "#5fe0e6", "#ff8fd0", "#c5b6ff")  # each player's colour
NAMES = ("Orange", "Cyan", "Pink", "Violet")  # what pictures and the play page call the players
_CIRCLE, _TRIANGLE, _SQUARE, _DIAMOND = range(4)  # the player who has each emblem


@cache
def mix(colour: str, other: str, share: float) -> str:
    """`colour`, moved by `share` of the way to `other`."""
    pairs = zip(bytes.fromhex(colour[1:]), bytes.fromhex(other[1:]), strict=True)
    return "#" + bytes(round(start + share * (end - start)) for start, end in pairs).hex()


def emblem(
    player: int,
    at: Point,
    radius: float,
    fill: str | None,
    edge: str | None = None,
    width: float = 2,
) -> Shape:
    """A player's shape: a circle, triangle, square or diamond. All look about equally large."""
    if player == _TRIANGLE:
        return Polygon(
            regular_polygon((at[0], at[1] + radius / 5), 1.3 * radius, 3), fill, edge, width
        )
    if player == _DIAMOND:
        return Polygon(regular_polygon(at, 1.17 * radius, 4), fill, edge, width)
    if player == _CIRCLE:
        return circle(at, radius, fill, edge, width)
    side = 1.75 * radius
    return Box(at, side, side, radius / 5, fill, edge, width)


def token(player: int, at: Point, radius: float, label: str) -> tuple[Shape, Text]:
    """A solid emblem with a digit or a letter on it."""
    drop = radius / 6 if player == _TRIANGLE else 0.0  # a triangle has more room lower down
    middle = (at[0], at[1] + drop)
    shape = emblem(player, at, radius, PLAYERS[player], NIGHT, 1)
    return shape, Text(middle, label, round(1.25 * radius), NIGHT)


def night_sky(height: int, width: int = WIDTH) -> Scene:
    """A new scene with the dark background and a few stars, which are the same every time."""
    scene = Scene(width, height + height % 2, NIGHT)  # video needs an even height
    rng = random.Random(7)
    for _ in range(height // 12):
        place = (4 + rng.random() * (width - 8), 4 + rng.random() * (height - 8))
        scene.add(circle(place, 1, mix(NIGHT, INK, rng.choice([0.12, 0.2, 0.3]))))
    return scene
