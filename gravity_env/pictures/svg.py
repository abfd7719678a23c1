"""Drawing a scene as SVG, for notebooks and the play page. No library is needed."""

import math
from collections.abc import Sequence
from html import escape

from gravity_env.pictures.look import INK, NIGHT, WIDTH
from gravity_env.pictures.scene import Box, Line, Point, Polygon, Scene, Shape, Text

GAP = 8  # pixels between the scenes of a grid
_LINE_HEIGHT = 24  # in a `text_scene`


def svg(scene: Scene) -> str:
    width, height = scene.width, scene.height
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        f'height="{height}" font-family="Helvetica, Arial, sans-serif" font-weight="600" '
        'stroke-linejoin="round" stroke-linecap="round">'
        f'<rect width="{width}" height="{height}" fill="{scene.background}"/>'
        f"{''.join(map(_element, scene.all_shapes()))}</svg>"
    )


def svg_grid(scenes: Sequence[Scene], scale: float = 1.0) -> str:
    """Several scenes as one picture, in a grid with about as many columns as rows."""
    columns = math.ceil(math.sqrt(len(scenes)))
    rows = math.ceil(len(scenes) / columns)
    cell_width = GAP + max(scene.width for scene in scenes)
    cell_height = GAP + max(scene.height for scene in scenes)
    width = columns * cell_width - GAP
    height = rows * cell_height - GAP

    groups = []
    for index, scene in enumerate(scenes):
        row, column = divmod(index, columns)
        left = column * cell_width
        top = row * cell_height
        groups.append(f'<g transform="translate({left} {top})">{svg(scene)}</g>')
    cells = "".join(groups)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
        f'width="{width * scale:g}" height="{height * scale:g}">{cells}</svg>'
    )


def text_scene(text: str) -> Scene:
    """Some lines of text, to stand in for the picture of a game that has none."""
    lines = text.splitlines()
    scene = Scene(WIDTH, _LINE_HEIGHT * (len(lines) + 1), NIGHT)
    for number, line in enumerate(lines, 1):
        scene.add(Text((16, _LINE_HEIGHT * number), line, 16, INK, "start"))
    return scene


def _element(shape: Shape) -> str:
    if isinstance(shape, Box):
        x = shape.centre[0] - shape.width / 2
        y = shape.centre[1] - shape.height / 2
        return (
            f'<rect x="{x:.1f}" y="{y:.1f}" width="{shape.width:.1f}" height="{shape.height:.1f}" '
            f'rx="{shape.rounding:.1f}" {_paint(shape.fill, shape.edge, shape.edge_width)}/>'
        )
    if isinstance(shape, Polygon):
        paint = _paint(shape.fill, shape.edge, shape.edge_width)
        return f"<polygon {_points(shape.points)} {paint}/>"
    if isinstance(shape, Line):
        return f"<polyline {_points(shape.points)} {_paint(None, shape.colour, shape.width)}/>"
    return (
        f'<text x="{shape.at[0]:.1f}" y="{shape.at[1]:.1f}" dy=".35em" font-size="{shape.size}" '
        f'text-anchor="{shape.anchor}" fill="{shape.colour}">{escape(shape.words)}</text>'
    )


def _paint(fill: str | None, edge: str | None, width: float) -> str:
    stroke = f' stroke="{edge}" stroke-width="{width}"' if edge else ""
    return f'fill="{fill or "none"}"' + stroke


def _points(points: Sequence[Point]) -> str:
    return 'points="{}"'.format(" ".join(f"{x:.1f},{y:.1f}" for x, y in points))
