"""A scene as pixels, by Pillow and with its built-in font."""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from gravity_env.errors import needs_extra
from gravity_env.files import replacing
from gravity_env.pictures.scene import Box, Line, Point, Polygon, Scene, Text

with needs_extra("render", "Drawing in pixels"):
    from PIL import Image, ImageDraw, ImageFont

SCALE = 2  # Pillow does not smooth edges, so a scene is painted larger and then shrunk
_ANCHORS = {"start": "ls", "middle": "ms", "end": "rs"}


def image(scene: Scene) -> Image.Image:
    return _large(scene).reduce(SCALE)


def _large(scene: Scene) -> Image.Image:
    if scene.backdrop:
        scene.backdrop.painted = scene.backdrop.painted or _large(scene.backdrop)
        canvas = scene.backdrop.painted.copy()
    else:
        canvas = Image.new("RGB", (SCALE * scene.width, SCALE * scene.height), scene.background)
    pen = ImageDraw.Draw(canvas)
    for shape in scene.shapes:
        if isinstance(shape, Box):
            _box(pen, shape)
        elif isinstance(shape, Polygon):
            _polygon(pen, shape)
        elif isinstance(shape, Line):
            pen.line(_scaled(shape.points), shape.colour, round(SCALE * shape.width), "curve")
        else:
            _text(pen, shape)
    return canvas


def write_gif(path: Path, scenes: Iterable[Scene], seconds: Sequence[float]) -> None:
    """An endless animation. One palette and no dithering let a frame hold only what changed."""
    pictures = [image(scene).quantize(255, Image.Quantize.FASTOCTREE) for scene in scenes]
    samples, (width, height) = pictures[:: -(-len(pictures) // 8)] + pictures[-1:], pictures[0].size
    sheet = Image.new("RGB", (width, height * len(samples)))
    for place, sample in enumerate(samples):
        sheet.paste(sample, (0, place * height))
    palette = sheet.quantize(255, Image.Quantize.MAXCOVERAGE)
    first, *rest = (
        picture.convert("RGB").quantize(palette=palette, dither=Image.Dither.NONE)
        for picture in pictures
    )
    with replacing(path) as draft:
        durations = [round(1000 * length) for length in seconds]
        first.save(draft, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)


def _scaled(points: Sequence[Point]) -> list[Point]:
    return [(SCALE * x, SCALE * y) for x, y in points]


def _box(pen: ImageDraw.ImageDraw, box: Box) -> None:
    edge = box.edge_width if box.edge else 0  # as in SVG, half of it lies outside
    (x, y), across, down = box.centre, (box.width + edge) / 2, (box.height + edge) / 2
    left, top = round(SCALE * (x - across)), round(SCALE * (y - down))
    corners = (left, top, left + round(2 * SCALE * across), top + round(2 * SCALE * down))
    rounding = SCALE * (box.rounding + edge / 2)
    pen.rounded_rectangle(corners, rounding, box.fill, box.edge, round(SCALE * edge))


def _polygon(pen: ImageDraw.ImageDraw, polygon: Polygon) -> None:
    points = _scaled(polygon.points)
    if polygon.fill:
        pen.polygon(points, polygon.fill)
    if polygon.edge:
        pen.line(points + points[:2], polygon.edge, round(SCALE * polygon.edge_width), "curve")


def _text(pen: ImageDraw.ImageDraw, text: Text) -> None:
    stencil, left, top = _stencil(text.words, text.size, text.anchor)
    x, y = round(SCALE * text.at[0]), round(SCALE * (text.at[1] + 0.35 * text.size))
    pen.bitmap((x + left, y + top), stencil, text.colour)


@lru_cache(maxsize=2048)  # setting type would be most of a frame's time
def _stencil(words: str, size: float, anchor: str) -> tuple[Image.Image, int, int]:
    style = {"anchor": _ANCHORS[anchor], "stroke_width": size / 24}  # the font has no bold
    left, top, right, bottom = map(round, _font(size).getbbox(words, **style))
    stencil = Image.new("L", (right - left + 2, bottom - top + 2))
    ImageDraw.Draw(stencil).text((1 - left, 1 - top), words, 255, _font(size), **style)  # type: ignore[arg-type]
    return stencil, left - 1, top - 1


@cache
def _font(size: float) -> Any:
    return ImageFont.load_default(SCALE * size)
