"""The options of Gaining Gravity, and the reading of a layout."""

from functools import cached_property
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from gravity_env.errors import brief
from gravity_env.games.levels import NumLevels, StartLevel, check_levels
from gravity_env.schema import Schema, Whole

ROWS = 5  # of a layout: the lines of one half on which pieces move
FIRST_BLUE_LINE = 6
LAST_LINE = 7  # the second blue line, and as far out as the counterweight slides
MIN_WIDTH, MAX_WIDTH = 3, 12
MAX_PIECES = 3
MAX_PREY = 2 * MAX_WIDTH  # as many as two blue lines hold

DEFAULT_LAYOUT = (
    "...P...",
    ".2.2.2.",
    "1.1.1.1",
    ".1.1.1.",
    ".......",
)


class Options(Schema):
    """The rule options. docs/gaining-gravity.md explains each."""

    layout: tuple[str, ...] = DEFAULT_LAYOUT
    piece_weight: Whole = Field(1, ge=1, le=9)
    counterweight: Whole = Field(7, ge=1, le=99)
    sideways: bool = False
    split_dice: bool = False
    carry: bool = True
    sets_to_win: Whole = Field(3, ge=1, le=9)
    max_turns: Whole = Field(1000, ge=10, le=30_000)
    num_levels: NumLevels = 0
    start_level: StartLevel = 0

    @field_validator("layout", mode="before")
    @classmethod
    def _rows_of_text(cls, layout: Any) -> Any:
        """Split a layout that is one string into rows, and refuse a row that is not text."""
        if isinstance(layout, str):
            return [row for row in layout.splitlines() if row.strip()]

        rows = layout if isinstance(layout, list | tuple) else ()
        for row in rows:
            if not isinstance(row, str):
                raise ValueError(f"a row must be text, not {brief(row)}: put each row in quotes.")
        return layout

    @field_validator("layout")
    @classmethod
    def _playable(cls, layout: tuple[str, ...]) -> tuple[str, ...]:
        """Check a layout's size and contents, and return its rows without spaces.

        Every such layout allows a move: line 0 starts empty, and any piece can go straight to it.
        """
        rows = tuple("".join(row.split()) for row in layout)
        if len(rows) != ROWS:
            raise ValueError(f"needs {ROWS} rows, for lines -5 to -1, not {len(rows)}.")

        width = len(rows[0])
        for number, row in enumerate(rows, 1):
            if unknown := sorted(set(row) - set(".P123456789")):
                raise ValueError(
                    f"row {number} holds {unknown[0]!r}; a square is '.' (empty), "
                    "'P' (a piece) or a weight from 1 to 9 (prey)."
                )
            if len(row) != width:
                raise ValueError(f"row {number} has {len(row)} squares, but row 1 has {width}.")
        if not MIN_WIDTH <= width <= MAX_WIDTH:
            raise ValueError(f"the width must be {MIN_WIDTH} to {MAX_WIDTH} squares, not {width}.")

        marks = "".join(rows)
        pieces = marks.count("P")
        prey = sum(map(str.isdigit, marks))
        if not 1 <= pieces <= MAX_PIECES:
            raise ValueError(f"needs 1 to {MAX_PIECES} pieces ('P'), not {pieces}.")
        if not 1 <= prey <= 2 * width:
            raise ValueError(f"needs 1 to {2 * width} prey (two blue lines), not {prey}.")
        return rows

    @model_validator(mode="after")
    def _one_source_of_boards(self) -> Self:
        check_levels(self, "layout")
        return self

    @property
    def width(self) -> int:
        return len(self.layout[0])

    @property
    def squares(self) -> int:
        """The number of squares on lines -5 to +5."""
        return (2 * ROWS + 1) * self.width

    @property
    def limit(self) -> int:
        """The largest moment that the counterweight, out on line 7, can level."""
        return LAST_LINE * self.counterweight

    @cached_property
    def prey(self) -> dict[int, int]:
        """The weight of each of a player's prey, by its square from that player's seat."""
        marks = enumerate("".join(self.layout))
        return {square: int(mark) for square, mark in marks if mark.isdigit()}

    @cached_property
    def pieces(self) -> list[int]:
        """Where a player's pieces start, as squares from that player's seat."""
        marks = enumerate("".join(self.layout))
        return [self.squares - 1 - square for square, mark in marks if mark == "P"]
