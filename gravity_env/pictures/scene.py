"""`Scene`: the shapes of one picture, in the order in which they are painted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Point = tuple[float, float]


class Box(NamedTuple):
    """A rectangle around a centre. `rounding` is its corners' radius, so a box can be a circle."""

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
    """One line of text, centred vertically on `at`. The built-in font has only ASCII."""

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
    backdrop: "Scene | None" = None  # a scene under this one, which is the same in every frame
    painted: Any = field(default=None, compare=False, repr=False)  # a backdrop's cached pixels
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
        """The backdrop's shapes, and then this scene's own."""
        return [*(self.backdrop.all_shapes() if self.backdrop else ()), *self.shapes]

    def add(self, *shapes: Shape) -> None:
        """Paint shapes on top of those that are there."""
        self.shapes += shapes

    def arrow(self, points: Sequence[Point], colour: str, width: float = 3) -> None:
        """Add a line through `points`, with an arrowhead at the last."""
        (x0, y0), (x1, y1) = points[-2:]
        heading = math.degrees(math.atan2(x1 - x0, y0 - y1))  # clockwise from straight up
        head = regular_polygon((x1, y1), 2 * width + 1, 3, heading)
        self.add(Line(points, colour, width), Polygon(head, colour))


def circle(
    centre: Point, radius: float, fill: str | None, edge: str | None = None, edge_width: float = 2
) -> Box:
    return Box(centre, 2 * radius, 2 * radius, radius, fill, edge, edge_width)


def regular_polygon(centre: Point, radius: float, corners: int, turn: float = 0) -> list[Point]:
    """The corners of a regular polygon. The first is straight up, or `turn` degrees clockwise."""
    angles = (math.radians(turn) + math.tau * corner / corners for corner in range(corners))
    x, y = centre
    return [(x + radius * math.sin(angle), y - radius * math.cos(angle)) for angle in angles]
