"""Follow the guides, and take their pictures. It needs Chromium on PATH.

    python -m tools.guide_pictures

The commands' output is printed, for the samples in the guides.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.cli.test_page import BROWSER, FLAGS
from tools.guides import DOCS, commands_of, save_files

PICTURES = DOCS / "pictures"
SCREEN = {"width": 1000, "height": 640}


def follow(guide: str, folder: Path, commands: int) -> None:
    """Run the first so many commands of a guide."""
    save_files(guide, folder)
    variables = os.environ | {"PYTHONPATH": str(DOCS.parent)}  # for examples/
    for words in commands_of(guide)[:commands]:
        command = [sys.executable, "-m", "gravity_cli", *words]
        subprocess.run(command, cwd=folder, env=variables, check=True)


def screenshot(html: Path, picture: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=FLAGS)
        page = browser.new_page(viewport=SCREEN)
        page.goto(html.as_uri())
        worst_decisions = page.get_by_role("heading", name="worst").first
        worst_decisions.evaluate("heading => heading.scrollIntoView()")
        page.screenshot(path=picture)


def take_pictures(folder: Path) -> None:
    follow("training", folder, commands=3)
    shutil.copy(folder / "progress.png", PICTURES / "guide-progress.png")

    follow("benchmarking", folder, commands=2)
    sweep = folder / "runs" / "ablation" / "report" / "sweep_hyperparameters_kl_coef.png"
    shutil.copy(sweep, PICTURES / "guide-sweep.png")

    follow("judging", folder, commands=3)
    screenshot(folder / "mistakes.html", PICTURES / "guide-mistakes.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        take_pictures(Path(temporary))
