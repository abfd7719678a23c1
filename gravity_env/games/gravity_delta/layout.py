"""Where things lie in the picture of Gravity Delta, for a wide screen and for a phone."""

import math
from dataclasses import dataclass
from typing import Any

from gravity_env.games.gravity_delta.options import Options
from gravity_env.pictures import look
from gravity_env.pictures.scene import Box, Point

Position = dict[str, Any]


@dataclass(unsafe_hash=True)
class Track:
    """A longer track has more rows, and then smaller spaces."""

    options: Options
    narrow: bool = False
    least_bottom: int = 0  # a shorter track lies in the middle of that room

    def __post_init__(self) -> None:
        self.home, spaces = self.options.track_length, self.options.track_length + 1
        if self.narrow:
            self.width, self.top, self.margin, largest = look.NARROW, 100, 38, 18
            self.rows, self.overlap = math.ceil(spaces / (8 if spaces <= 24 else 11)), 1.5
        else:
            self.width, self.top, self.margin, largest = look.WIDTH, 122, 64, 14
            largest += 5 * (spaces < 16)
            self.rows = min(math.ceil(spaces / 16), max(4, math.ceil(spaces / 24)))
            self.overlap = 2.1  # from one marker of a stack to the next, in their radii
        self.per_row = math.ceil(spaces / self.rows)
        self.step = (self.width - 2 * self.margin) / (self.per_row - 1)
        self.radius = min(largest, 0.42 * self.step)
        self.marker = min(max(12.5, 0.8 * self.radius), 0.4 * self.step)
        self.above = self.radius + self.overlap * self.marker * self.options.players + 10
        self.row_height = self.above + self.radius + (8 if self.narrow else 28)
        self.bottom = round(self.top + self.rows * self.row_height + (28 if self.narrow else 14))
        self.spare = max(0, self.least_bottom - self.bottom)
        self.bottom += self.spare

    def heading(self, space: int) -> int:
        """1 where the way home leads to the right, else -1."""
        return 1 - 2 * (space // self.per_row % 2)

    def at(self, space: int) -> Point:
        (row, along), middle = divmod(space, self.per_row), self.width / 2
        x = middle + self.heading(space) * (self.margin + along * self.step - middle)
        return x, self.top + self.spare // 2 + row * self.row_height + self.above

    def seat(self, position: Position, player: int) -> Point:
        """A marker's place. Those in the Black Hole stand in pairs, since they are no stack."""
        space, height = position["spaces"][player], position["heights"][player]
        (x, y), up = self.at(space), self.overlap * height
        if space == 0:
            x, up = (
                x + self.marker * (2.4 * (player % 2) - (1.1 if self.narrow else 1.7)),
                2.4 * (player // 2),
            )
        lift = 1.55 if space in (0, self.home) else 1
        return x, y - lift * self.radius - self.marker * (1.2 + up)

    def card(self, player: int) -> Box:
        edge, gap, y, height = (3, 6, 31, 52) if self.narrow else (24, 12, 46, 58)
        share = (self.width - 2 * edge) / self.options.players
        return Box((edge + share * (player + 0.5), y), share - gap, height, 12)

    def tray(self, colour: str) -> Box:
        width, gap = (188, 6) if self.narrow else (324, 12)
        aside = (width + gap) / 2 * (-1 if colour == "green" else 1)
        return Box((self.width / 2 + aside, self.bottom + 56), width, 112, 12)

    def die(self, colour: str, die: int) -> Box:
        tray, dice = self.tray(colour), self.options.players
        step = min(76, tray.width / dice)
        x = tray.centre[0] + step * (die - (dice - 1) / 2)
        return Box((x, self.bottom + 58), min(68, step - 2), 64, 10)
