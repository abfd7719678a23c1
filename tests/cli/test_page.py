"""The play page in headless Chromium."""

import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from gravity_env import read_record

ROOT = Path(__file__).parents[2]
NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
BROWSER = next(filter(None, map(shutil.which, NAMES)), None)
pytestmark = pytest.mark.skipif(not BROWSER, reason="Chromium is not on PATH: the page is untested")
expect.set_options(timeout=120_000)  # the first use of a game compiles it


@contextmanager
def serving(*words):
    command = [sys.executable, "-m", "gravity_cli", "play", *words, "--port=0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT) as server:
        try:
            yield server.stdout.readline().split()[2]
        finally:
            server.kill()


@pytest.fixture(scope="module")
def site():
    with serving("greedy") as address, sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER), address


@pytest.fixture
def page(site):
    """It must ask nothing of any other host, and log no error."""
    (browser, address), faults = site, []
    page = browser.new_page()
    page.on("request", lambda sent: sent.url.startswith(address) or faults.append(sent.url))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.goto(address)
    page.select_option("#pace", "0")
    expect(page.locator("#prompt")).to_contain_text("Your move")
    yield page
    page.close()
    assert not faults


def settle(page):
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")


def begin(page, **choices):
    for name, value in choices.items():
        page.select_option(f"#{name}, [name={name}]", value)
        settle(page)
    page.fill("#seed", "5")
    page.click("#start")
    settle(page)


@pytest.mark.parametrize(
    "choices",
    [
        {"game": "Gaining Gravity", "variant": "two_pieces", "sets_to_win": "1"},
        {"game": "Gravity Delta", "players": "3", "seat0": "greedy", "seat2": "human"},
    ],
    ids=lambda choices: choices["game"],
)
def test_a_whole_game_by_clicking_the_board(page, choices, tmp_path):
    begin(page, **choices)
    clicks = 0
    while not page.inner_text("#prompt").endswith("wins"):
        page.wait_for_selector("body[aria-busy=false] :is(.spot, #forward:disabled)")
        if (spots := page.locator(".spot:not(.picked)")).count():
            spots.nth(clicks % spots.count()).click()
            clicks += 1
    with page.expect_download() as saving:
        page.click("#save")
    (game,) = read_record(saving.value.path())
    mine = [seat.name for seat in game.agents].index("human")
    assert clicks >= sum(state.current_player == mine for state in game.states) > 2
    assert page.inner_text("#prompt").startswith(f"Player {game.states[-1].winner} ")


def test_hints_undo_and_watching(page):
    begin(page, variant="miniature")
    page.click("#hint")
    expect(page.locator("#source")).to_contain_text("exact chance")
    before = page.inner_html("#board")
    assert page.locator(".chance").count() == page.locator("#moves b").count() > 0
    page.locator("#moves button").first.click()
    settle(page)
    assert page.inner_html("#board") != before
    page.click("#undo")
    settle(page)
    assert page.inner_html("#board") == before
    begin(page, seat0="random")
    expect(page.locator("#prompt")).to_contain_text("wins")


def test_stepping_through_a_record_whose_names_are_markup(page):
    name = "<img src=x onerror=alert(1)>"
    record = (Path(__file__).parents[1] / "data/gravity_delta_record_v1.jsonl").read_text()
    marked = record.replace('"name": "', f'"name": "{name}').encode()
    page.set_input_files("#record", {"name": "a.jsonl", "mimeType": "text/plain", "buffer": marked})
    expect(page.locator("#names")).to_contain_text(name)
    assert page.locator("img").count() == 0
    for button, frame in [("forward", "1"), ("forward", "2"), ("back", "1")]:
        page.click(f"#{button}")
        expect(page.locator("#frame")).to_have_value(frame)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_game_from_outside_with_no_picture_is_played_from_a_variant_file(site, tmp_path):
    (tmp_path / "short.yaml").write_text("game: examples.pig:Pig\noptions: {goal: 40}")
    with serving("--game", tmp_path / "short.yaml") as address, site[0].new_page() as page:
        page.goto(address)
        page.select_option("#pace", "0")
        expect(page.locator("#variant")).to_have_value("short")
        settle(page)
        begin(page)
        expect(page.locator("#board pre")).to_contain_text("goal 40")
        clicks = 0
        while not page.inner_text("#prompt").endswith("wins"):
            page.wait_for_selector("body[aria-busy=false] :is(#moves button, #forward:disabled)")
            if (moves := page.locator("#moves button")).count():
                moves.first.click()
                clicks += 1
        assert clicks > 0
        expect(page.locator("#log")).to_contain_text("player_0 rolls again")
