"""`Scene`: the shapes of one picture, in the order in which they are painted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Point = tuple[float, float]


class Box(NamedTuple):
    """A rectangle around a centre. With all the rounding that it can take, it is a circle."""

    centre: Point
    width: float
    height: float
    rounding: float = 0
    fill: str | None = None
    edge: str | None = None
    edge_width: float = 2


class Polygon(NamedTuple):
    """A closed shape. Colours are written as `#rrggbb`."""

    points: Sequence[Point]
    fill: str | None
    edge: str | None = None
    edge_width: float = 2


class Line(NamedTuple):
    """Straight strokes from point to point."""

    points: Sequence[Point]
    colour: str
    width: float = 2


class Text(NamedTuple):
    """One line in ASCII, which is what the built-in font has. `at` is at its middle height."""

    at: Point
    words: str
    size: float
    colour: str
    anchor: Literal["start", "middle", "end"] = "middle"


Shape = Box | Polygon | Line | Text


@dataclass
class Scene:
    """A picture: shapes in the order in which they are painted, in pixels from the top left."""

    width: int
    height: int
    background: str
    shapes: list[Shape] = field(default_factory=list)
    spots: dict[int, list[Box]] = field(default_factory=dict)
    """For each legal action, the places that one clicks to play it."""
    backdrop: "Scene | None" = None  # what lies under it, and is the same in every frame
    painted: Any = field(default=None, compare=False, repr=False)  # a backdrop keeps its pixels
    prompt: str = ""
    """What to do with the spots, as a sentence for the person who is to move."""
    prompts: dict[Box, str] = field(default_factory=dict)
    """What to do next, once a spot that is only a part of a move has been picked."""
    labels: dict[Box, str] = field(default_factory=dict)
    """Each spot's name, for a screen reader."""

    def overlay(self) -> "Scene":
        """An empty scene with this one as its backdrop."""
        return Scene(self.width, self.height, self.background, backdrop=self)

    def all_shapes(self) -> list[Shape]:
        return [*(self.backdrop.all_shapes() if self.backdrop else ()), *self.shapes]

    def add(self, *shapes: Shape) -> None:
        self.shapes += shapes

    def arrow(self, points: Sequence[Point], colour: str, width: float = 3) -> None:
        (x0, y0), (x1, y1) = points[-2:]
        head = regular((x1, y1), 2 * width + 1, 3, math.degrees(math.atan2(x1 - x0, y0 - y1)))
        self.add(Line(points, colour, width), Polygon(head, colour))


def circle(
    centre: Point, radius: float, fill: str | None, edge: str | None = None, edge_width: float = 2
) -> Box:
    return Box(centre, 2 * radius, 2 * radius, radius, fill, edge, edge_width)


def regular(centre: Point, radius: float, corners: int, turn: float = 0) -> list[Point]:
    """The corners of a regular polygon. The first is straight up, or `turn` degrees clockwise."""
    angles = (math.radians(turn) + math.tau * corner / corners for corner in range(corners))
    return [(centre[0] + radius * math.sin(a), centre[1] - radius * math.cos(a)) for a in angles]
