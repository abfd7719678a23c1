"""A scene as SVG, for notebooks and the play page. It needs no library."""

from collections.abc import Sequence
from html import escape

from gravity_env.pictures.scene import Box, Line, Point, Polygon, Scene, Shape


def svg(scene: Scene) -> str:
    width, height = scene.width, scene.height
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        f'height="{height}" font-family="Helvetica, Arial, sans-serif" font-weight="600" '
        'stroke-linejoin="round" stroke-linecap="round">'
        f'<rect width="{width}" height="{height}" fill="{scene.background}"/>'
        f"{''.join(map(_element, scene.all_shapes()))}</svg>"
    )


def _element(shape: Shape) -> str:
    if isinstance(shape, Box):
        x, y = shape.centre[0] - shape.width / 2, shape.centre[1] - shape.height / 2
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
    return f'fill="{fill or "none"}"' + (f' stroke="{edge}" stroke-width="{width}"' if edge else "")


def _points(points: Sequence[Point]) -> str:
    return 'points="{}"'.format(" ".join(f"{x:.1f},{y:.1f}" for x, y in points))
