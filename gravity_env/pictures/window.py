"""The window of the `human` render mode. A process has one."""

import math
import os
from collections.abc import Sequence

from gravity_env.engine.interface import Array
from gravity_env.errors import GravityError, needs_extra

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
with needs_extra("render", "render_mode='human'"):
    import pygame

_CLOCK = pygame.time.Clock()


def show(frames: Sequence[Array], title: str, per_second: float) -> None:
    """Show RGB frames in a grid. The call waits, to keep to `per_second` updates a second."""
    columns = math.ceil(math.sqrt(len(frames)))
    height, width, _ = frames[0].shape
    rows = math.ceil(len(frames) / columns)
    sheet = pygame.Surface((columns * width, rows * height))
    for index, frame in enumerate(frames):
        row, column = divmod(index, columns)
        corner = (column * width, row * height)
        sheet.blit(pygame.surfarray.make_surface(frame.swapaxes(0, 1)), corner)
    try:
        pygame.display.init()
        # The window shrinks, if it must, to fit 90% of the desktop.
        room = pygame.Rect((0, 0), pygame.display.get_desktop_sizes()[0]).scale_by(0.9)
        size = min(sheet.get_size(), sheet.get_rect().fit(room).size)
        screen = pygame.display.get_surface()
        if screen is None or screen.get_size() != size:
            screen = pygame.display.set_mode(size)
    except pygame.error as error:
        raise GravityError(f"No window can open ({error}). Use render_mode='rgb_array'.") from None

    pygame.display.set_caption(title)
    _CLOCK.tick(per_second)
    pygame.event.clear()
    screen.blit(pygame.transform.smoothscale(sheet, size), (0, 0))
    pygame.display.flip()


def close() -> None:
    pygame.display.quit()
