"""Draw every channel of `planes` for the games' pages: python -m tools.plane_pictures"""

from pathlib import Path

import numpy as np

import gravity_env
from gravity_env.games.observations import SCALAR
from gravity_env.pictures.raster import image
from gravity_env.pictures.scene import Box, Scene, Text

PICTURES = Path(__file__).resolve().parents[1] / "docs" / "pictures"
PAPER = "#ffffff"
INK = "#1d2430"
# The cells' colours, as RGB.
EMPTY = np.array([238, 240, 243])
POSITIVE = np.array([96, 165, 250])
NEGATIVE = np.array([251, 146, 60])


def draw_plane(scene: Scene, plane: np.ndarray, left: float, top: float, cell: float) -> None:
    """Draw a plane as a grid of cells, in blue where positive and orange where negative.

    A row that repeats one number shows that number only in its first cell.
    """
    for (row, column), value in np.ndenumerate(plane):
        strength = 0.3 + 0.7 * min(1, abs(value)) if value else 0
        mixed = EMPTY + strength * ((POSITIVE if value > 0 else NEGATIVE) - EMPTY)
        centre = (left + (column + 0.5) * cell, top + (row + 0.5) * cell)
        scene.add(Box(centre, cell - 1, cell - 1, 2, f"#{bytes(mixed.astype(np.uint8)).hex()}"))
        if value and (column == 0 or np.ptp(plane[row])):
            scene.add(Text(centre, f"{value:.2g}".replace("0.", "."), 0.42 * cell, INK))


def gaining_gravity() -> Scene:
    game = gravity_env.load_game("gaining_gravity", sets_to_win=1)
    position = game.initial_state().apply(31).to_dict()
    own, other = position["prey"]
    position["prey"] = [own[1:3] + own[4:7] + own[8:], other[1:8] + other[9:]]
    position["pieces"] = [
        [{"line": -3, "column": 0, "carrying": [2, 1]}],
        [{"line": 4, "column": 3, "carrying": [2]}],
    ]
    position |= {"banked": [[1], [1]], "dice": [5, 2], "turn": 8}
    names = game.observation("planes").names
    planes = game.state_from_dict(position).observe(0, "planes")

    # The planes are drawn as panels, in three rows of four.
    cell = 26
    across = 4
    width, height = 7 * cell + 30, 11 * cell + 46
    scene = Scene(across * width + 30, 3 * height + 10, PAPER)
    for channel, (name, plane) in enumerate(zip(names, planes, strict=True)):
        # The last row leaves room for the names of the scalars, which stand beside their plane.
        place = channel + 1 if channel > 7 else channel
        left = 30 + place % across * width
        top = 40 + place // across * height
        rows = name.removeprefix(SCALAR).split(",")
        if len(rows) > 1:
            left, top = 30, 40 + 2 * height
            name = f"{SCALAR}{rows[0]},..."
            for row, words in enumerate(rows):
                at = (left + 7 * cell + 8, top + (row + 0.5) * cell)
                scene.add(Text(at, words, 14, INK, "start"))
        elif channel > 7:
            left += width
        scene.add(Text((left, top - 14), f"{channel}  {name}", 15, INK, "start"))
        draw_plane(scene, plane, left, top, cell)

    for row in range(11):
        scene.add(Text((24, 40 + (row + 0.5) * cell), str(row - 5), 12, INK, "end"))
    return scene


def gravity_delta() -> Scene:
    position = {"spaces": [12, 12, 6, 17], "heights": [1, 0, 0, 0], "starter": 1, "mover": 2}
    position |= {"green": [3, 0, 4, 11], "yellow": [2, 4, 0, 1]}
    game = gravity_env.load_game("gravity_delta")
    names = game.observation("planes").names
    planes = game.state_from_dict(position).observe(2, "planes")

    # Each plane is one row of cells, with its name on the left.
    cell = 24
    left = 160
    scene = Scene(left + 31 * cell + 10, len(planes) * (cell + 3) + 40, PAPER)
    for space in range(0, 31, 5):
        scene.add(Text((left + (space + 0.5) * cell, 18), str(space), 12, INK))
    for channel, (name, plane) in enumerate(zip(names, planes, strict=True)):
        top = 30 + channel * (cell + 3)
        scene.add(Text((10, top + cell / 2), f"{channel}  {name}", 14, INK, "start"))
        draw_plane(scene, plane, left, top, cell)
    return scene


if __name__ == "__main__":
    image(gaining_gravity()).save(PICTURES / "gaining-gravity-planes.png", optimize=True)
    image(gravity_delta()).save(PICTURES / "gravity-delta-planes.png", optimize=True)
