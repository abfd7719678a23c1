"""The colours and the players' emblems, which all games share."""

import random
from functools import cache

from gravity_env.pictures.scene import Box, Point, Polygon, Scene, Shape, Text, circle, regular

WIDTH, NARROW = 720, 390  # of a picture, and of one for a phone
NIGHT, PANEL, RAISED = "#0e1326", "#1a2140", "#2b3560"
INK, FAINT, GOLD = "#eef1fb", "#98a2c8", "#ffe08a"
PLAYERS = ("#ff9a57", "#5fe0e6", "#ff8fd0", "#c5b6ff")
NAMES = ("Orange", "Cyan", "Pink", "Violet")  # what pictures and the play page call the players


@cache
def mix(colour: str, other: str, share: float) -> str:
    """`colour`, moved by `share` of the way to `other`."""
    pairs = zip(bytes.fromhex(colour[1:]), bytes.fromhex(other[1:]), strict=True)
    return "#" + bytes(round(a + share * (b - a)) for a, b in pairs).hex()


def emblem(
    player: int,
    at: Point,
    radius: float,
    fill: str | None,
    edge: str | None = None,
    width: float = 2,
) -> Shape:
    """A circle, a triangle, a square or a diamond, each of about the same weight to the eye."""
    if player == 1:
        return Polygon(regular((at[0], at[1] + radius / 5), 1.3 * radius, 3), fill, edge, width)
    if player == 3:
        return Polygon(regular(at, 1.17 * radius, 4), fill, edge, width)
    size, rounding = (1.75 * radius, radius / 5) if player else (2 * radius, radius)
    return Box(at, size, size, rounding, fill, edge, width)


def token(player: int, at: Point, radius: float, label: str) -> tuple[Shape, Text]:
    """A solid emblem with a digit or a letter on it."""
    middle = (at[0], at[1] + radius / 6 * (player == 1))
    shape = emblem(player, at, radius, PLAYERS[player], NIGHT, 1)
    return shape, Text(middle, label, round(1.25 * radius), NIGHT)


def night_sky(height: int, width: int = WIDTH) -> Scene:
    scene, rng = Scene(width, height + height % 2, NIGHT), random.Random(7)  # video needs it even
    for _ in range(height // 12):
        place = (4 + rng.random() * (width - 8), 4 + rng.random() * (height - 8))
        scene.add(circle(place, 1, mix(NIGHT, INK, rng.choice([0.12, 0.2, 0.3]))))
    return scene
