"""Variant files, by path and as people type them."""

from pathlib import Path

import gymnasium
import pytest

from gravity_env import InputError, load_game
from gravity_env.envs.aec import GravityAEC

ROWS = [".P.", "1.2", "...", "...", "..."]
MINE = load_game("gaining_gravity", layout=ROWS, sets_to_win=1)
PLAIN = f"version: 1\ngame: gaining_gravity\noptions:\n  layout: {ROWS}\n  sets_to_win: 1\n"
TYPED = """\
Game: Gaining Gravity
Options:
  Sets to win: 1   # a short game
  counterweight:
  layout: |
    . P .
    1 . 2

    . . .
    . . .
    . . .
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("my_board.yaml").write_text(PLAIN)


@pytest.mark.parametrize("name", ["my_board.yaml", Path("my_board.yaml"), "~/my_board.yaml"])
def test_a_path_works_where_a_name_does(name):
    assert load_game(name) == GravityAEC(name).game == MINE
    assert gymnasium.make("gravity_env/GainingGravity-v0", game=name).unwrapped.game == MINE
    assert load_game(name, sets_to_win=2).options.sets_to_win == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_as_a_person_types_it(encoding, newline):
    Path("typed").write_text(TYPED, encoding, newline=newline)
    assert load_game("typed") == MINE


def test_empty_sections_take_the_defaults():
    Path("empty.yaml").write_text("version:\ngame: gravity-delta\noptions:\n")
    assert load_game("empty.yaml") == load_game("gravity_delta")


def test_a_variant_builds_on_a_shipped_one_or_on_a_file_beside_it():
    Path("boards").mkdir()
    Path("boards/first.yaml").write_text("game: miniature\noptions: {carry: false, max_turns: 50}")
    Path("boards/second.yaml").write_text("game: first.yaml\noptions: {max_turns: 60}")
    assert load_game("boards/second.yaml") == load_game("miniature", carry=False, max_turns=60)


@pytest.mark.parametrize("name", ["miniature", "gravity_delta"])
def test_a_name_keeps_its_meaning_beside_a_file_of_that_name(name):
    shipped = load_game(name)
    Path(name).write_text(PLAIN)
    assert load_game(name) == shipped
    assert load_game(f"./{name}") == load_game(Path(name)) == MINE


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "bad.yaml is no variant file.* nothing"),
        ("- game", "bad.yaml is no variant file"),
        ("options: {}", "bad.yaml: game is missing"),
        ("game: chess", "bad.yaml: Unknown game 'chess'"),
        ("game: gone.yaml", "no variant file 'gone.yaml', which bad.yaml names"),
        ("game: other.yaml", "itself: bad.yaml -> other.yaml -> bad.yaml"),
        ("game: long\nversion: 2", "bad.yaml is from a later release"),
        ("game: long\nplayers: 3", "not 'players'. A rule option is indented under `options:`"),
        ("game: long\noptions: [3]", "options: must be a mapping"),
        ("game: long\noptions: {3: 3}", "bad.yaml: options"),
        ("game: long\noptions: {player: 3}", "in bad.yaml.*Did you mean 'players'"),
        ("game: long\noptions: {players: 3, Players: 4}", "gives 'players' twice"),
    ],
)
def test_a_mistake_is_named_with_its_file(text, message):
    Path("bad.yaml").write_text(text)
    Path("other.yaml").write_text("game: ./bad.yaml")
    with pytest.raises(InputError, match=message):
        load_game("bad.yaml")


def test_a_chain_has_a_limit():
    for number in range(30):
        Path(f"{number}.yaml").write_text(f"game: {number + 1}.yaml")
    with pytest.raises(InputError, match="At most 20 variant files"):
        load_game("0.yaml")
