"""Take the manual's pictures of the play page. It needs Chromium on PATH."""

import io
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

from tests.cli.test_page import (
    BROWSER,
    FLAGS,
    PHONE,
    begin,
    is_my_turn,
    move,
    press,
    serving,
    visiting,
)

FOLDER = Path(__file__).parents[1] / "docs" / "pictures"
GAP = 24


def shot(page: Page) -> Image.Image:
    page.mouse.move(0, 0)
    page.evaluate("document.activeElement.blur()")
    page.wait_for_timeout(300)  # the board is fitted to the screen a frame later
    return Image.open(io.BytesIO(page.screenshot())).convert("RGB")


def side_by_side(name: str, *shots: Image.Image) -> None:
    width = sum(one.width + GAP for one in shots) - GAP
    sheet, left = Image.new("RGB", (width, max(one.height for one in shots)), "white"), 0
    for one in shots:
        sheet.paste(one, (left, 0))
        left += one.width + GAP
    sheet.save(FOLDER / f"{name}.png", optimize=True)


def take(page: Page) -> None:
    begin(page, seed="11", game="Gravity Delta")
    while is_my_turn(page):
        press(page, "#moves button:last-child")
    press(page, "#actions button")
    press(page, "#mistakes button")
    side_by_side("page-review", shot(page))
    begin(page, game="Gaining Gravity")
    press(page, "#hint")
    for _ in range(6):
        move(page)
    desktop = shot(page)
    page.set_viewport_size(PHONE | {"height": desktop.height})
    page.wait_for_selector("#board svg[width='390']")
    side_by_side("page", desktop, shot(page))


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(Path(folder)) as address,
        sync_playwright() as playwright,
        visiting(playwright.chromium.launch(executable_path=BROWSER, args=FLAGS), address) as page,
    ):
        take(page)
