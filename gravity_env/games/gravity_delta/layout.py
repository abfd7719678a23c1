"""Where things lie in the picture of Gravity Delta, for a wide screen and for a phone."""

import math
from dataclasses import dataclass
from typing import Any

from gravity_env.games.gravity_delta.options import Options
from gravity_env.games.gravity_delta.track import BLACK_HOLE
from gravity_env.pictures import look
from gravity_env.pictures.scene import Box, Point

PlainPosition = dict[str, Any]
"""A position as `State.to_dict` gives it."""


@dataclass(unsafe_hash=True)
class Layout:
    """The geometry of one picture, in pixels from the top left.

    From the top, a picture has the players' cards, the track, and the trays of dice. The track
    winds to and fro in rows. A longer one has more rows, and then smaller spaces.
    """

    options: Options
    narrow: bool = False  # for a phone
    min_bottom: int = 0  # a track that would end above this is centred in the extra room

    def __post_init__(self) -> None:
        self.home_ship = self.options.track_length
        spaces = self.options.track_length + 1
        if self.narrow:
            self.width = look.NARROW
            self.top = 100
            self.margin = 38
            max_radius = 18
            self.rows = math.ceil(spaces / (8 if spaces <= 24 else 11))
            self.stack_step = 1.5  # from one marker of a stack to the next, in their radii
        else:
            self.width = look.WIDTH
            self.top = 122
            self.margin = 64
            max_radius = 19 if spaces < 16 else 14
            self.rows = min(math.ceil(spaces / 16), max(4, math.ceil(spaces / 24)))
            self.stack_step = 2.1

        self.per_row = math.ceil(spaces / self.rows)
        self.space_step = (self.width - 2 * self.margin) / (self.per_row - 1)
        self.space_radius = min(max_radius, 0.42 * self.space_step)
        self.marker_radius = min(max(12.5, 0.8 * self.space_radius), 0.4 * self.space_step)

        tallest_stack = self.stack_step * self.marker_radius * self.options.players
        self.headroom = self.space_radius + tallest_stack + 10  # above the centre of a space
        self.row_height = self.headroom + self.space_radius + (8 if self.narrow else 28)
        self.bottom = round(self.top + self.rows * self.row_height + (28 if self.narrow else 14))
        self.extra_room = max(0, self.min_bottom - self.bottom)
        self.bottom += self.extra_room

    def heading(self, space: int) -> int:
        """1 where the way to the Home Ship leads to the right, and otherwise -1."""
        row = space // self.per_row
        return -1 if row % 2 else 1

    def space_centre(self, space: int) -> Point:
        row, along = divmod(space, self.per_row)
        middle = self.width / 2
        x = middle + self.heading(space) * (self.margin + along * self.space_step - middle)
        y = self.top + self.extra_room // 2 + row * self.row_height + self.headroom
        return x, y

    def marker_centre(self, position: PlainPosition, player: int) -> Point:
        """Where a marker stands. Those in the Black Hole are no stack, so they stand in pairs."""
        space = position["spaces"][player]
        x, y = self.space_centre(space)
        rise = self.stack_step * position["heights"][player]  # in a marker's radii
        if space == BLACK_HOLE:
            row, column = divmod(player, 2)
            x += self.marker_radius * (2.4 * column - (1.1 if self.narrow else 1.7))
            rise = 2.4 * row

        lift = 1.55 if space in (BLACK_HOLE, self.home_ship) else 1  # both ends are drawn larger
        return x, y - lift * self.space_radius - self.marker_radius * (1.2 + rise)

    def card(self, player: int) -> Box:
        """The panel with a player's name."""
        edge, gap = (3, 6) if self.narrow else (24, 12)
        y, height = (31, 52) if self.narrow else (46, 58)
        step = (self.width - 2 * edge) / self.options.players
        return Box((edge + step * (player + 0.5), y), step - gap, height, rounding=12)

    def tray(self, colour: str) -> Box:
        """The panel with one colour's dice."""
        width, gap = (188, 6) if self.narrow else (324, 12)
        from_middle = (width + gap) / 2 * (-1 if colour == "green" else 1)
        return Box((self.width / 2 + from_middle, self.bottom + 56), width, 112, rounding=12)

    def die(self, colour: str, die: int) -> Box:
        """The area of one die in its tray."""
        tray = self.tray(colour)
        dice = self.options.players
        step = min(76, tray.width / dice)
        x = tray.centre[0] + step * (die - (dice - 1) / 2)
        return Box((x, self.bottom + 58), min(68, step - 2), 64, rounding=10)
