"""Where the squares of Gaining Gravity lie in a picture, for a wide screen and for a phone.

All lengths are in pixels, and y grows downward.
"""

from dataclasses import dataclass

from gravity_env.games.gaining_gravity.options import LAST_LINE, ROWS, Options
from gravity_env.pictures import look
from gravity_env.pictures.scene import Box, Point

CELL = 44  # the side of a square in the wide picture
ALL_LINES = range(-LAST_LINE, LAST_LINE + 1)


@dataclass(frozen=True)
class Wide:
    """The places in the picture for a wide screen.

    The lines go from -7 at the left to +7 at the right, so that each stands over its place on the
    see-saw. Player 0 sits at the right, so column 0, which is to its left, is at the bottom.
    """

    options: Options
    top = 122  # the y of the board's upper edge
    room_below = 212  # under the board
    card_width = 240  # of a player's card
    die_size = 44

    @property
    def width(self) -> int:
        return look.WIDTH

    @property
    def board(self) -> Box:
        height = CELL * self.options.width
        return Box((self.width / 2, self.top + height / 2), CELL * len(ALL_LINES), height)

    @property
    def bottom(self) -> int:
        """The y of the board's lower edge."""
        return self.top + round(self.board.height)

    @property
    def gauge_y(self) -> int:
        """The y of the bar that shows the moment."""
        return self.bottom + 172

    def square(self, line: int, column: int) -> Box:
        down = CELL * (self.options.width - 0.5 - column)
        return Box((self.width / 2 + CELL * line, self.top + down), CELL, CELL)

    def centre(self, line: int, column: int) -> Point:
        return self.square(line, column).centre

    def line_label(self, line: int) -> Point:
        x, _ = self.centre(line, 0)
        return x, self.bottom + 19

    def column_label(self, column: int) -> Point:
        _, y = self.centre(0, column)
        return 13, y


class Upright(Wide):
    """The places in the picture for a phone, which shows the board as player 0 sees it."""

    top = 114
    card_width = 138
    die_size = 38
    SQUARE_WIDTH = 48
    SQUARE_HEIGHT = 38
    BLUE_HEIGHT = 27  # the blue squares are never clicked, so they can be flatter

    @property
    def room_below(self) -> int:  # type: ignore[override]
        return 42 if self.options.num_levels else 28  # a level's caption needs a line

    @property
    def width(self) -> int:
        return max(look.NARROW, self.SQUARE_WIDTH * self.options.width + 54)

    @property
    def board(self) -> Box:
        height = (2 * ROWS + 1) * self.SQUARE_HEIGHT + 4 * self.BLUE_HEIGHT
        centre = (self.width / 2 + 10, self.top + height / 2)
        return Box(centre, self.SQUARE_WIDTH * self.options.width, height)

    @property
    def gauge_y(self) -> int:
        return 73

    def square(self, line: int, column: int) -> Box:
        x, y = self.board.centre
        into_blue = max(0, abs(line) - ROWS - 0.5)  # in lines, up to the square's centre
        outward = (
            self.SQUARE_HEIGHT * abs(line) - (self.SQUARE_HEIGHT - self.BLUE_HEIGHT) * into_blue
        )
        across = self.SQUARE_WIDTH * (column - (self.options.width - 1) / 2)
        centre = (x + across, y + (outward if line > 0 else -outward))
        return Box(centre, self.SQUARE_WIDTH, self.BLUE_HEIGHT if into_blue else self.SQUARE_HEIGHT)

    def line_label(self, line: int) -> Point:
        x, y = self.centre(line, 0)
        return x - self.SQUARE_WIDTH / 2 - 19, y

    def column_label(self, column: int) -> Point:
        x, _ = self.centre(0, column)
        return x, self.bottom + 16
