"""Drawing a scene in pixels, with Pillow and its built-in font."""

import math
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from gravity_env.errors import needs_extra
from gravity_env.pictures.scene import Box, Line, Point, Polygon, Scene, Text
from gravity_env.storage.files import replacing

with needs_extra("render", "Drawing in pixels"):
    from PIL import Image, ImageDraw, ImageFont

SCALE = 2  # Pillow does not smooth edges, so a scene is painted larger and then shrunk
_ANCHORS = {"start": 0, "middle": 0.5, "end": 1}  # the share of a text that is left of its anchor
_PALETTE_SAMPLES = 8  # about how many frames a GIF's palette is chosen from


def image(scene: Scene) -> Image.Image:
    return _paint_large(scene).reduce(SCALE)


def _paint_large(scene: Scene) -> Image.Image:
    """Paint a scene at `SCALE` times its size. A backdrop is painted once, and then copied."""
    if scene.backdrop:
        scene.backdrop.painted = scene.backdrop.painted or _paint_large(scene.backdrop)
        canvas = scene.backdrop.painted.copy()
    else:
        canvas = Image.new("RGB", (SCALE * scene.width, SCALE * scene.height), scene.background)

    pen = ImageDraw.Draw(canvas)
    for shape in scene.shapes:
        if isinstance(shape, Box):
            _draw_box(pen, shape)
        elif isinstance(shape, Polygon):
            _draw_polygon(pen, shape)
        elif isinstance(shape, Line):
            pen.line(_scaled(shape.points), shape.colour, round(SCALE * shape.width), "curve")
        else:
            _draw_text(pen, shape)
    return canvas


def write_gif(path: Path, scenes: Iterable[Scene], seconds: Sequence[float]) -> None:
    """Write a looping animation that shows each scene for its number of `seconds`.

    With one palette and no dithering, a frame needs to store only what changed.
    """
    pictures = [image(scene).quantize(255, Image.Quantize.FASTOCTREE) for scene in scenes]

    # The palette comes from one tall sheet of evenly spaced frames and the last frame.
    stride = math.ceil(len(pictures) / _PALETTE_SAMPLES)
    samples = pictures[::stride] + pictures[-1:]
    width, height = pictures[0].size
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


def _draw_box(pen: ImageDraw.ImageDraw, box: Box) -> None:
    edge = box.edge_width if box.edge else 0  # as in SVG, half of it lies outside
    x, y = box.centre
    half_width = (box.width + edge) / 2
    half_height = (box.height + edge) / 2

    left = round(SCALE * (x - half_width))
    top = round(SCALE * (y - half_height))
    right = left + round(2 * SCALE * half_width)
    bottom = top + round(2 * SCALE * half_height)
    corners = (left, top, right, bottom)
    rounding = SCALE * (box.rounding + edge / 2)
    pen.rounded_rectangle(corners, rounding, box.fill, box.edge, round(SCALE * edge))


def _draw_polygon(pen: ImageDraw.ImageDraw, polygon: Polygon) -> None:
    points = _scaled(polygon.points)
    if polygon.fill:
        pen.polygon(points, polygon.fill)
    if polygon.edge:
        # Repeating two points closes the outline, and rounds its first corner like the others.
        pen.line(points + points[:2], polygon.edge, round(SCALE * polygon.edge_width), "curve")


def _draw_text(pen: ImageDraw.ImageDraw, text: Text) -> None:
    words = [_stencil(word, text.size) for word in text.words.split()]
    space = _font(text.size).getlength(" ") + text.size / 8
    length = sum(advance + space for *_, advance in words) - space
    x = SCALE * text.at[0] - _ANCHORS[text.anchor] * length
    y = round(SCALE * (text.at[1] + 0.35 * text.size))  # the baseline
    for stencil, left, top, advance in words:
        pen.bitmap((round(x) + left, y + top), stencil, text.colour)
        x += advance + space


@lru_cache(maxsize=2048)  # setting type would be most of a frame's time
def _stencil(word: str, size: float) -> tuple[Image.Image, int, int, float]:
    """A word's mask, its left and top offsets from the start of the baseline, and its advance."""
    font = _font(size)
    bold = size / 24  # a stroke's width, since the font has no bold of its own
    left, top, right, bottom = map(round, font.getbbox(word, anchor="ls", stroke_width=bold))
    stencil = Image.new("L", (right - left + 2, bottom - top + 2))
    ImageDraw.Draw(stencil).text((1 - left, 1 - top), word, 255, font, "ls", stroke_width=bold)
    return stencil, left - 1, top - 1, font.getlength(word)


@cache
def _font(size: float) -> Any:
    return ImageFont.load_default(SCALE * size)
