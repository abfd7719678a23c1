"""Draw every channel of `planes` for the games' pages: python -m tools.plane_pictures"""

from pathlib import Path

import numpy as np

import gravity_env
from gravity_env.games.observations import SCALAR
from gravity_env.pictures.raster import image
from gravity_env.pictures.scene import Box, Scene, Text

PICTURES = Path(__file__).resolve().parents[1] / "docs" / "pictures"
PAPER, INK, EMPTY = "#ffffff", "#1d2430", np.array([238, 240, 243])
POSITIVE, NEGATIVE = np.array([96, 165, 250]), np.array([251, 146, 60])


def draw_plane(scene: Scene, plane: np.ndarray, left: float, top: float, cell: float) -> None:
    """Blue is positive and orange negative. A row of one number shows it once."""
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
    kind, planes = game.observation("planes"), game.state_from_dict(position).observe(0, "planes")
    cell, across = 26, 4
    width, height = 7 * cell + 30, 11 * cell + 46
    scene = Scene(across * width + 30, 3 * height + 10, PAPER)
    for channel, (name, plane) in enumerate(zip(kind.names, planes, strict=True)):
        place = channel + (channel > 7)  # which leaves room for the names of the rows
        left, top = 30 + place % across * width, 40 + place // across * height
        rows = name.removeprefix(SCALAR).split(",")
        if len(rows) > 1:
            left, top, name = 30, 40 + 2 * height, f"{SCALAR}{rows[0]},..."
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
    game, cell, left = gravity_env.load_game("gravity_delta"), 24, 160
    kind, planes = game.observation("planes"), game.state_from_dict(position).observe(2, "planes")
    scene = Scene(left + 31 * cell + 10, len(planes) * (cell + 3) + 40, PAPER)
    for space in range(0, 31, 5):
        scene.add(Text((left + (space + 0.5) * cell, 18), str(space), 12, INK))
    for channel, (name, plane) in enumerate(zip(kind.names, planes, strict=True)):
        top = 30 + channel * (cell + 3)
        scene.add(Text((10, top + cell / 2), f"{channel}  {name}", 14, INK, "start"))
        draw_plane(scene, plane, left, top, cell)
    return scene


if __name__ == "__main__":
    image(gaining_gravity()).save(PICTURES / "gaining-gravity-planes.png", optimize=True)
    image(gravity_delta()).save(PICTURES / "gravity-delta-planes.png", optimize=True)
