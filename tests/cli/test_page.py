"""The play page in headless Chromium."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from gravity_cli.playing.catalogue import opponents
from gravity_cli.playing.session import Session
from gravity_env import load_game, read_record

ROOT = Path(__file__).parents[2]
RECORD = (ROOT / "tests/data/gravity_delta_record_v1.jsonl").read_text()
NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
BROWSER = next(filter(None, map(shutil.which, NAMES)), None)
DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 844}
SMALL_PHONE = {"width": 390, "height": 664}
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
pytestmark = pytest.mark.skipif(not BROWSER, reason="Chromium is not on PATH: the page is untested")
expect.set_options(timeout=120_000)  # the first use of a game compiles it


@contextmanager
def serving(folder, *words, port=0):
    """The server, with `folder` as the place of its runs and its saved games."""
    command = [sys.executable, "-m", "gravity_cli", "play", *words, f"--port={port}"]
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    more = {"GRAVITY_GAMES": str(folder / "games"), "PYTHONPATH": paths}
    how = {"stdout": subprocess.PIPE, "text": True, "cwd": folder, "env": os.environ | more}
    with subprocess.Popen([*command, "--no-browser"], **how) as server:
        try:
            yield server.stdout.readline().split()[2]
        finally:
            server.kill()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER, args=FLAGS)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("play")
    for name in ("lr-1", "lr-2"):
        (run := folder / "runs" / f"a-long-name-with-{name}-inside" / "seed-0").mkdir(parents=True)
        champion = ROOT / "checkpoints/gravity_delta_short/champion.safetensors"
        shutil.copy(champion, run / "best.safetensors")
    with serving(folder, "greedy") as address:
        yield address


@contextmanager
def visiting(browser, address):
    """The page must ask nothing of any other host, and log no error but a refused request."""
    with browser.new_context(viewport=DESKTOP) as context:
        faults, page = [], context.new_page()
        context.on("request", lambda sent: sent.url.startswith(address) or faults.append(sent.url))
        context.on("console", lambda said: said.type == "error" and faults.append(said.text))
        context.on("weberror", lambda error: faults.append(error.error.stack))
        page.goto(address)
        page.select_option("#pace", "0")
        expect(page.locator("#prompt")).to_contain_text("Your move")
        yield page
    assert not [fault for fault in faults if not fault.startswith("Failed to load resource")]


@pytest.fixture
def page(browser, address):
    with visiting(browser, address) as page:
        yield page
        expect(page.locator("#error")).to_be_hidden(timeout=1000)


def settle(page):
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")


def press(page, selector):
    """Click, with no wait for the page to stop scrolling, and let the page finish."""
    page.locator(selector).first.dispatch_event("click")
    settle(page)


def choose(page, **choices):
    for name, value in choices.items():
        page.select_option(f"#{name}, [name={name}]", value)
        settle(page)


def begin(page, seed="5", **choices):
    press(page, "#show-setup")
    choose(page, **choices)
    page.fill("#seed", seed)
    page.click("#start")
    settle(page)


def is_my_turn(page):
    """Wait for the person's turn, or for a result."""
    due = page.wait_for_selector(
        "body[aria-busy=false] #banner:is(.yours, .result)", timeout=120_000
    )
    return due.get_attribute("class") == "yours"


def move(page):
    assert is_my_turn(page)
    press(page, "#moves button")
    is_my_turn(page)


def story(page):
    return page.locator("#log li").all_text_contents()


def upload(page, text, name="games.jsonl"):
    file = {"name": name, "mimeType": "text/plain", "buffer": text.encode()}
    page.set_input_files("#record", file)
    settle(page)


def seats(page):
    return page.eval_on_selector_all("#seats select", "all => all.map(one => one.value)")


def boxes(page, selector):
    script = "all => all.map(one => one.getBoundingClientRect().toJSON()).filter(box => box.width)"
    return page.eval_on_selector_all(selector, script)


def assert_nothing_is_under_the_dock(page):
    """The whole board and its controls are on the screen, once it has been laid out."""
    page.wait_for_function(
        """() => {
          const box = (id) => document.getElementById(id).getBoundingClientRect();
          return box("stage").top >= -1 && box("pause").bottom <= box("dock").top;
        }""",
        timeout=5000,
    )


def finish(page):
    while is_my_turn(page):
        press(page, "#moves button")


def focused(page):
    script = "({ id, ariaLabel, textContent }) => id || ariaLabel || textContent"
    return page.locator(":focus").evaluate(script)


def assert_fits(page, size):
    assert page.evaluate("document.documentElement.scrollWidth") == size["width"]
    expect(page.locator("#prompt")).to_be_in_viewport(ratio=1)
    controls = boxes(page, "header button, nav > *, #choice .row > *")
    if size == DESKTOP:
        assert max(box["bottom"] for box in controls + boxes(page, "#log, #moves")) <= 800
        return
    assert_nothing_is_under_the_dock(page)
    least_spot, least_text = (36, 12.9) if size == PHONE else (27, 9.9)
    assert min(min(box["width"], box["height"]) for box in controls) >= 44
    assert min(min(box["width"], box["height"]) for box in boxes(page, ".spot")) >= least_spot
    sizes = "all => all.map(one => parseFloat(getComputedStyle(one).fontSize) * one.getCTM().a)"
    assert min(page.eval_on_selector_all("#board text", sizes)) >= least_text


@pytest.mark.parametrize(
    ("size", "choices"),
    [
        (DESKTOP, {"variant": "two_pieces", "sets_to_win": "1"}),
        (PHONE, {"sets_to_win": "1"}),
        (SMALL_PHONE, {"sets_to_win": "1"}),
        (DESKTOP, {"game": "Gravity Delta", "variant": "gravity_delta", "players": "4"}),
        (PHONE, {"game": "Gravity Delta", "seat0": "greedy", "seat2": "human"}),
    ],
    ids=["gaining-desktop", "gaining-phone", "gaining-small-phone", "delta-desktop", "delta-phone"],
)
def test_a_whole_game_by_clicking_the_board(page, size, choices):
    page.set_viewport_size(size)
    begin(page, **choices)
    assert is_my_turn(page)
    assert_fits(page, size)
    clicks = 0
    while is_my_turn(page):
        if size != DESKTOP:
            assert_nothing_is_under_the_dock(page)
        spots = boxes(page, ".spot.open:not(.picked)")
        spot = spots[clicks % len(spots)]
        page.mouse.click(spot["x"] + spot["width"] / 2, spot["y"] + spot["height"] / 2)
        clicks += 1
    with page.expect_download() as saving:
        page.click("#save")
    (game,) = read_record(saving.value.path())
    mine = [seat.name for seat in game.agents].index("human")
    assert clicks >= sum(state.current_player == mine for state in game.states) > 2
    winner = ("Orange", "Cyan", "Pink", "Violet")[game.states[-1].winner]
    assert re.fullmatch(rf"{winner} \(\w+\) wins the game", page.inner_text("#prompt"))
    assert len(story(page)) == sum(len(frame.lines) for frame in game.history().frames)
    assert not re.search(r"player[_ ]\d", page.text_content("body"), re.IGNORECASE)
    for button in ("#actions >> text=Review", "#show-review", "#hint"):
        assert page.is_visible(button) == (choices.get("variant") != "two_pieces")


def test_a_pass_is_shown_and_a_sets_result_stays_until_it_is_dismissed(page):
    begin(page, seed="102", sets_to_win="2")
    passes = []
    while is_my_turn(page):
        passes.append(page.inner_text("#passes"))
        press(page, "#moves button")
    assert any(re.match("Cyan throws .* passes", line) for line in passes)
    result = page.inner_text("#banner")
    assert re.search("wins the set (by a knock|with all prey home|by tipping the board)", result)
    assert re.search(r"Sets: Cyan has \d, and Orange has \d", result)  # the order of the cards
    assert page.is_enabled("#undo")
    page.wait_for_timeout(300)
    page.reload()
    settle(page)
    assert page.inner_text("#banner") == result
    press(page, "#actions button")
    assert is_my_turn(page)
    page.click("#show-rules")
    for words in ("The moment is", "A knock wins", "you pass"):
        expect(page.locator("#rules")).to_contain_text(words)


def test_hints_undo_and_watching(page):
    begin(page, variant="miniature")
    press(page, "#hint")
    expect(page.locator("#source")).to_contain_text("Orange's exact chance to win against greedy")
    before = page.inner_html("#board")
    assert page.locator(".chance").count() == page.locator("#moves b").count() > 0
    move(page)
    assert page.inner_html("#board") != before
    press(page, "#undo")
    assert page.inner_html("#board") == before
    begin(page, seed="39", seat0="random", sets_to_win="2")
    expect(page.locator("#prompt")).to_contain_text("wins the match")


def test_a_hint_in_gravity_delta_is_for_a_whole_move_and_says_what_it_is(page):
    begin(page, game="Gravity Delta")
    assert is_my_turn(page)
    press(page, "#hint")
    expect(page.locator("#source")).to_contain_text(
        "Orange's chance to win the game as adaptive estimates it, against strong rivals"
    )
    assert page.locator(".chance").count() == 0
    press(page, ".spot")
    assert page.locator(".chance").count() == page.locator("#moves b").count() > 0


def test_the_page_says_what_adaptive_makes_of_the_players(page):
    begin(page, game="Gravity Delta", seat1="adaptive", seat2="greedy")
    assert is_my_turn(page)
    [line] = page.locator("#beliefs li").all_inner_texts()
    assert re.fullmatch(r"\w+ sees \w+ as \w+ \(\d+%\), Orange as \w+ \(\d+%\)\.", line)
    begin(page, game="Gravity Delta", seat1="greedy", seat2="greedy")
    expect(page.locator("#beliefs")).to_be_hidden()


def test_an_earlier_position_is_marked_and_stays(page):
    begin(page, game="Gravity Delta", variant="long", seat0="expert", seat1="expert")
    page.wait_for_function("() => document.getElementById('frame').max > 5")
    (slider,) = boxes(page, "#frame")
    page.mouse.click(slider["left"] + 2, slider["top"] + slider["height"] / 2)
    expect(page.locator("#ribbon")).to_contain_text("Earlier: position 1 of")
    frames = int(page.get_attribute("#frame", "max"))
    page.wait_for_timeout(300)
    assert (page.input_value("#frame"), page.inner_text("#prompt")) == ("0", "An earlier position")
    page.click("text=Back to the game")
    expect(page.locator("#ribbon")).to_be_hidden()
    page.wait_for_function(f"() => document.getElementById('frame').value > {frames}")


def test_a_double_click_plays_one_move_and_the_keyboard_keeps_its_place(page):
    begin(page, seat1="human")
    (box, *_), frame = boxes(page, "#moves button"), page.locator("#frame")
    page.mouse.move(box["x"] + 20, box["y"] + 10)
    for count in (1, 2):  # slowly, so that the second meets the next position's moves
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        settle(page)
    assert frame.input_value() == "1"
    for place, selector in enumerate(("#moves button", ".spot")):
        page.locator(selector).first.focus()
        for step in (2, 3):
            page.keyboard.press("Enter")
            expect(frame).to_have_value(str(2 * place + step), timeout=5000)


def test_start_asks_stays_in_its_place_and_keeps_the_old_game_and_the_seats(page):
    begin(page)
    move(page)
    before = story(page)
    press(page, "#show-setup")
    assert page.input_value("#seed") == ""
    expect(page.locator("#leaving")).to_contain_text("Leave your unfinished game?")
    place = boxes(page, "#start")
    choose(page, seat0="lookahead", seat1="human", sets_to_win="1", variant="instant")
    assert seats(page) == ["lookahead", "human"]
    choose(page, game="Gravity Delta")
    assert (page.input_value("#variant"), seats(page)) == (
        "short",
        ["lookahead", "human", "lookahead"],
    )
    assert re.search(r"About 1\d rounds among strong players", page.inner_text("#variant-line"))
    offers = page.locator("#offers dt").all_inner_texts()
    assert offers == [one.name for one in opponents(load_game("short"))]
    expect(page.locator("#offers-title")).to_have_text("Opponents, strongest first")
    labels = {f"a-long-name-with-lr-{n}-inside/seed-0" for n in (1, 2)}
    assert set(page.locator("#own dt").all_inner_texts()) == labels
    expect(page.locator("#own dd").first).to_be_in_viewport(ratio=1)
    assert re.match(r"[\d,]+ steps, \d{4}-\d\d-\d\d", page.inner_text("#own dd"))
    page.select_option("[name=seat2]", label=min(labels))
    choose(page, players="4")
    expect(page.locator("#seats-line")).to_contain_text("cannot play these rules")
    choose(page, players="3")
    assert boxes(page, "#start") == place
    page.click("#start")
    expect(page.locator("#names")).to_contain_text("Pink (seed-0)")
    assert re.search(r"seed \d+$", page.inner_text("#about"))
    press(page, "#show-games")
    press(page, "#saved .game")
    assert story(page) == before


def test_a_game_saved_midway_is_played_on(page):
    move(page)
    before = story(page)
    with page.expect_download() as saving:
        page.click("#save")
    upload(page, Path(saving.value.path()).read_text())
    expect(page.locator("#prompt")).to_have_text("A recorded position")
    press(page, "text=Play on from here")
    assert story(page) == before
    move(page)
    assert len(story(page)) > len(before)


def test_a_stale_tab_catches_up_and_pace_and_hints_outlast_a_reload(page):
    begin(page, variant="miniature")
    assert is_my_turn(page)
    other = page.context.new_page()
    other.add_init_script("addEventListener('focus', e => e.stopImmediatePropagation())")
    other.goto(page.url)
    assert is_my_turn(other)
    move(page)
    press(page, "#undo")
    press(page, "#moves button:last-child")
    assert is_my_turn(page)
    press(page, "#hint")
    press(other, "#hint")
    expect(other.locator("#error")).to_contain_text("another tab")
    assert other.inner_html("#moves") == page.inner_html("#moves")
    other.reload()
    assert is_my_turn(other)
    assert (other.input_value("#pace"), other.locator("#moves b").count() > 0) == ("0", True)


def test_a_review_marks_the_worst_decision_and_plays_on_from_it(page):
    begin(page, seed="6", variant="miniature")
    while is_my_turn(page):
        press(page, "#moves button")
    press(page, "#actions button")
    expect(page.locator("#judge")).to_have_text("The judge is exact")
    assert page.locator("#plot .slip").count() == page.locator("#mistakes li").count() > 0
    better = page.inner_text("#mistakes li span >> text=Better >> xpath=..").partition(": ")[2]
    press(page, "#mistakes button")
    assert page.locator(".mark.better").count() == page.locator(".mark.played").count() == 1
    press(page, "text=Play on from here")
    press(page, "#hint")
    assert page.inner_text("#moves button span") == better


def test_tab_reaches_every_place_and_control_and_no_other_key_is_cancelled(page):
    begin(page, game="Gravity Delta")
    assert is_my_turn(page)
    dice = page.eval_on_selector_all(".spot", "all => all.map(one => one.ariaLabel)")
    assert len(set(dice)) == len(dice) > 1
    assert all(re.fullmatch(r"(Green|Yellow) \d+ \(d\d+\)", label) for label in dice)
    page.focus("#show-setup")
    reached = []
    while "save" not in reached and len(reached) < 30:
        page.keyboard.press("Tab")
        reached.append(focused(page))
    assert reached[: len(dice)] == dice
    assert {"frame", "pause", "pace", "hint", "save"} <= set(reached)

    page.locator(".spot").first.focus()
    page.evaluate("addEventListener('keydown', (key) => (window.cancelled = key.defaultPrevented))")
    for key, is_cancelled in [("F2", False), ("F5", False), ("Space", True)]:
        page.keyboard.press(key)
        assert page.evaluate("cancelled") == is_cancelled
    expect(page.locator("#advice")).to_contain_text("Now pick a yellow die")
    assert focused(page).startswith("Yellow")
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")  # on the green die, which puts it back
    expect(page.locator("#advice")).to_contain_text("Pick a green die and a yellow die")


def test_in_doubles_with_a_rider_the_banner_says_who_lands_after_each_click(page):
    session = Session(load_game("short"), [None] * 3, seed=3)
    while 22 not in session.moves():  # the push
        session.play(min(session.moves()))
    upload(page, session.record())
    press(page, "text=Play on from here")
    me = ("Orange", "Cyan", "Pink")[session.history.state.current_player]
    advice = page.locator("#advice")
    expect(advice).to_contain_text("yourself to go one way and push your riders the other")
    page.get_by_role("button", name=me, exact=True).click()
    expect(advice).to_contain_text(re.compile(r"^Pick where you land: .*your riders go to"))


def test_with_four_players_the_words_fit_their_cards(page):
    begin(page, game="Gravity Delta", variant="gravity_delta", players="4")
    assert is_my_turn(page)
    cards = boxes(page, "#board rect[height='58.0']")
    notes = boxes(page, "#board text:has-text('to go')")
    assert len(cards) == 4
    assert all(note["right"] < card["right"] - 8 for card, note in zip(cards, notes, strict=True))


@pytest.mark.parametrize("size", [PHONE, SMALL_PHONE], ids=["phone", "small-phone"])
def test_on_a_phone_a_reviews_marks_and_pause_are_in_view(page, size):
    page.set_viewport_size(size)
    begin(page, seed="6", variant="miniature")
    finish(page)
    press(page, "#actions button")
    expect(page.locator("#plot")).to_be_in_viewport(ratio=1, timeout=5000)
    page.click("#mistakes button")
    expect(page.locator(".mark.better")).to_be_visible()
    assert_nothing_is_under_the_dock(page)
    begin(page, variant="gaining_gravity", seat0="greedy")
    assert_nothing_is_under_the_dock(page)
    page.click("#to-menu")
    expect(page.locator("#show-setup")).to_be_in_viewport(ratio=1, timeout=5000)


def test_a_review_outlasts_a_reload_and_undo_and_playing_on_leave_its_game_whole(page):
    begin(page, seed="6", variant="miniature")
    finish(page)
    result = page.inner_text("#prompt")
    press(page, "#actions button")
    choose(page, **{"review-seat": "1"})
    press(page, "#mistakes button")
    assert page.is_disabled("#undo")
    shown = page.inner_text("aside")
    page.reload()
    settle(page)
    assert page.inner_text("aside") == shown

    press(page, "text=Play on from here")
    expect(page.locator("#prompt")).to_have_text("Your move, Cyan")
    page.go_back()
    expect(page.locator("#review")).to_be_visible()
    settle(page)
    assert page.inner_text("aside") == shown

    press(page, "text=To the end")
    press(page, "#undo")
    expect(page.locator("#passes")).to_contain_text("The finished game stays under Games")
    page.go_back()
    expect(page.locator("#prompt")).to_have_text(result)


def test_a_pause_outlasts_a_reload_and_hints_open_on_the_best_move(page):
    begin(page, seat0="greedy", seed="1")
    page.wait_for_function("() => document.getElementById('frame').max > 2")
    page.select_option("#pace", "1800")
    press(page, "#pause")
    frames = page.get_attribute("#frame", "max")
    page.select_option("#pace", "0")
    page.reload()
    settle(page)
    page.wait_for_timeout(300)
    assert (page.inner_text("#pause"), page.get_attribute("#frame", "max")) == ("Play", frames)

    page.set_viewport_size(DESKTOP | {"height": 560})
    press(page, "#hint")
    page.focus("#frame")
    page.keyboard.press("Home")
    settle(page)
    assert page.eval_on_selector("#moves", "list => (list.scrollTop = 999, list.scrollTop)") > 0
    page.keyboard.press("ArrowRight")
    expect(page.locator("#ribbon")).to_contain_text("position 2 of")
    assert page.eval_on_selector("#moves", "list => list.scrollTop") == 0
    expect(page.locator("#moves button").first).to_have_class("best")


def test_a_slow_click_in_a_replay_is_not_lost(page):
    begin(page, game="Gravity Delta", variant="long", seat0="greedy")
    expect(page.locator("#prompt")).to_contain_text("wins the game")
    page.focus("#frame")
    page.keyboard.press("Home")
    page.select_option("#pace", "300")
    press(page, "#pause")
    page.hover("text=To the end")
    page.mouse.down()
    pressed_at = int(page.input_value("#frame"))
    page.wait_for_function(f"() => document.getElementById('frame').value > {pressed_at}")
    page.mouse.up()
    settle(page)
    assert page.input_value("#frame") == page.get_attribute("#frame", "max")


def test_the_form_keeps_its_choices_and_asks_only_about_a_game_that_is_listed(page):
    begin(page, seed="1", game="Gravity Delta", players="4", seat0="greedy", seat3="human")
    assert is_my_turn(page)
    assert int(page.input_value("#frame")) > 0  # only agents have moved
    press(page, "#show-setup")
    assert (page.inner_text("#leaving"), page.inner_text("#start")) == ("", "Start")
    choose(page, variant="gravity_delta")
    choose(page, game="Gaining Gravity")
    choose(page, game="Gravity Delta")
    assert page.input_value("#variant") == "gravity_delta"
    choose(page, variant="short")
    assert page.input_value("[name=players]") == "4"
    choose(page, players="3", seat1="equilibrium")
    line = page.locator("#seats-line")
    choose(page, variant="long")
    expect(line).to_contain_text("stands in")
    choose(page, variant="short")
    assert ("stands in" in line.inner_text(), seats(page)[1]) == (False, "equilibrium")
    choose(page, variant="long", seat1="lookahead")
    assert "stands in" not in line.inner_text()


def test_a_game_is_deleted_only_when_the_person_confirms(page):
    move(page)
    address = page.url
    press(page, "#show-games")
    rows = page.locator("#saved li").count()
    page.click("#saved .delete")  # Playwright dismisses the question
    settle(page)
    assert page.locator("#saved li").count() == rows
    page.once("dialog", lambda question: question.accept())
    with page.expect_navigation():
        page.click("#saved .delete")
    assert is_my_turn(page)
    page.goto(address)
    expect(page.locator("#error")).to_contain_text("There is no such game")
    page.click("#dismiss")


def test_a_large_record_is_sent_once_and_listed_and_its_names_stay_text(page):
    name, sent = "<img src=x onerror=alert(1)>", []
    header, *game, _ = RECORD.replace('"name": "', f'"name": "{name}').splitlines(keepends=True)
    games = ("".join(game).replace('"number": 1', f'"number": {n}') for n in range(1, 5001))
    text = f'{header}{"".join(games)}{{"games": 5000}}\n'
    assert len(text) > 9_000_000
    page.on("request", lambda request: "/api/files?" in request.url and sent.append(request))
    upload(page, text)
    expect(page.locator("#file-title")).to_have_text("games.jsonl: 5,000 games")
    press(page, "#later")
    assert re.match(r"Game 51\s+\w+ won \(arrived\)", page.inner_text("#file-games button"))
    press(page, "#file-games button")
    press(page, "#show-games")
    page.fill("#number", "3999")
    page.keyboard.press("Enter")
    expect(page.locator("#games-dialog")).to_be_hidden()
    expect(page.locator("#names")).to_contain_text(name)
    assert (len(sent), page.locator("img").count(), page.input_value("#record")) == (1, 0, "")
    for button, frame in [("forward", "1"), ("forward", "2"), ("back", "1")]:
        page.click(f"#{button}")
        expect(page.locator("#frame")).to_have_value(frame)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_an_error_is_in_sight_in_plain_words_and_outlasts_the_agents_moves(page):
    page.set_viewport_size(PHONE)
    begin(page, game="Gravity Delta", variant="long", seat0="expert", seat1="expert")
    upload(page, "Dear diary", "diary.txt")
    frame, error = int(page.input_value("#frame")), page.locator("#error")
    page.wait_for_function(f"() => document.getElementById('frame').value > {frame + 2}")
    expect(error).to_be_in_viewport(ratio=1, timeout=1000)
    assert page.inner_text("#error-text").startswith("diary.txt is no game record")
    begin(page, seed="1.5")
    expect(page.locator("#setup-dialog #error")).to_be_in_viewport(ratio=1)
    expect(error).to_contain_text("is no whole number")
    page.click("#dismiss")


def test_a_game_from_outside_with_no_picture_outlasts_the_server(browser, tmp_path):
    (tmp_path / "quick.yaml").write_text("game: examples.pig:Pig\noptions: {goal: 40}")
    with ExitStack() as first:
        address = first.enter_context(serving(tmp_path, "--game", "quick.yaml"))
        with visiting(browser, address) as page:
            press(page, "#show-setup")
            expect(page.locator("#variant")).to_have_value("quick")
            page.keyboard.press("Escape")
            begin(page)
            expect(page.locator("#board pre")).to_contain_text("goal 40")
            move(page)
            before = story(page)
            first.close()
            press(page, "#moves button")
            expect(page.locator("#error")).to_contain_text("The server does not answer")
            with serving(tmp_path, "--game", "quick.yaml", port=urlsplit(address).port):
                page.reload()
                settle(page)
                assert story(page) == before
                while is_my_turn(page):
                    press(page, "#moves button")
                expect(page.locator("#log")).to_contain_text("Orange rolls again")
                page.goto("about:blank")
                page.goto(f"{address}#no-such-game")
                expect(page.locator("#prompt")).to_have_text("That game cannot be opened")
