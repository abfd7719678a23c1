"""Where the squares of Gaining Gravity lie in a picture, for a wide screen and for a phone."""

from dataclasses import dataclass

from gravity_env.games.gaining_gravity.options import ROWS, Options
from gravity_env.pictures import look
from gravity_env.pictures.scene import Box, Point

CELL, LINES = 44, range(-7, 8)


@dataclass(frozen=True)
class Wide:
    """Lines run from left to right, so that each stands over its place on the see-saw.

    Player 0 sits at the right, and has column 0, at the bottom, to its left.
    """

    options: Options
    top = 122
    below = 212  # the room under the board
    card = 240  # the width of a player's card
    die = 44

    @property
    def width(self) -> int:
        return look.WIDTH

    @property
    def board(self) -> Box:
        height = CELL * self.options.width
        return Box((self.width / 2, self.top + height / 2), CELL * len(LINES), height)

    @property
    def bottom(self) -> int:
        return self.top + round(self.board.height)

    @property
    def gauge(self) -> int:
        """The height at which the moment is shown."""
        return self.bottom + 172

    def square(self, line: int, column: int) -> Box:
        down = CELL * (self.options.width - 0.5 - column)
        return Box((self.width / 2 + CELL * line, self.top + down), CELL, CELL)

    def at(self, line: int, column: int) -> Point:
        return self.square(line, column).centre

    def line_label(self, line: int) -> Point:
        return self.at(line, 0)[0], self.bottom + 19

    def column_label(self, column: int) -> Point:
        return 13, self.at(0, column)[1]


class Upright(Wide):
    """The board as player 0 sees it. The blue squares are never clicked, so they are flatter."""

    top, card, die = 114, 138, 38
    ACROSS, DOWN, BLUE_DOWN = 48, 38, 27

    @property
    def below(self) -> int:  # type: ignore[override]
        return 42 if self.options.num_levels else 28  # a level's caption needs a line

    @property
    def width(self) -> int:
        return max(look.NARROW, self.ACROSS * self.options.width + 54)

    @property
    def board(self) -> Box:
        height = (2 * ROWS + 1) * self.DOWN + 4 * self.BLUE_DOWN
        centre = (self.width / 2 + 10, self.top + height / 2)
        return Box(centre, self.ACROSS * self.options.width, height)

    @property
    def gauge(self) -> int:
        return 73

    def square(self, line: int, column: int) -> Box:
        (x, y), into_blue = self.board.centre, max(0, abs(line) - ROWS - 0.5)
        out = self.DOWN * abs(line) - (self.DOWN - self.BLUE_DOWN) * into_blue
        across = self.ACROSS * (column - (self.options.width - 1) / 2)
        centre = (x + across, y + (out if line > 0 else -out))
        return Box(centre, self.ACROSS, self.BLUE_DOWN if into_blue else self.DOWN)

    def line_label(self, line: int) -> Point:
        x, y = self.at(line, 0)
        return x - self.ACROSS / 2 - 19, y

    def column_label(self, column: int) -> Point:
        return self.at(0, column)[0], self.bottom + 16
