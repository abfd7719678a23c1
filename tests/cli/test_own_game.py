"""Every command, on a variant file and on games from outside."""

import io
import json
import shlex
import sys
from pathlib import Path

import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from gravity_cli.playing.menu import Menu
from gravity_cli.playing.server import make_app
from gravity_env import load_game, read_record
from gravity_env.games.registration import game_classes
from tests.test_docs import ROOT, blocks

pytestmark = pytest.mark.filterwarnings("ignore:.*Overriding environment")  # tests reuse names
PAGE = ROOT / "docs" / "own-game.md"
RACE = ("--game", "tests.env.games.race:Race")
TINY = "game: gravity_delta\noptions: {players: 3, track_length: 6}"
SOLVED = """
from gravity_env.authoring import register_solver
from gravity_env.games.gravity_delta import GravityDelta
from gravity_env.solver.delta.problem import DeltaProblem

class Copy(GravityDelta):
    name = "copy"

register_solver(Copy, DeltaProblem)
"""


def test_the_manuals_commands_run(gravity, monkeypatch):
    Path("my_board.yaml").write_text(blocks(PAGE, "yaml")[0])
    monkeypatch.setattr(sys, "stdin", io.StringIO("1\nhint\nrules\n1\nquit\n" * 2))
    lines = "".join(blocks(PAGE, "sh")).splitlines()
    for _, command, *words in map(shlex.split, lines):
        more = ["--terminal", "--pace=0", "--seed=1"] if command == "play" else []
        status, out, errors = gravity(command, *words, *more)
        assert (status, errors) == (0, "")
        assert ("2  " if more else "counterweight=5" if "my_board.yaml" in words else "pig") in out
    assert len(lines) == 6


def test_a_variant_file_is_solved_graded_and_recorded(gravity):
    Path("tiny.yaml").write_text(TINY)
    game = ("--game", "tiny.yaml")
    solved = json.loads(gravity("solve", *game, "--out", "table", "--json")[1])
    graded = gravity("grade", "greedy", *game, "--table=table", "--games=30", "--json")[1]
    assert json.loads(graded)["optimum"] == pytest.approx(solved["value"])
    assert gravity("tournament", "random", *game, "--games=6", "--record=games")[0] == 0
    Path("tiny.yaml").unlink()
    assert "track_length=6" in gravity("replay", "games", "--number=1")[1]


def test_a_game_with_a_solver_of_its_own_is_solved_and_graded(gravity, monkeypatch, tmp_path):
    monkeypatch.setenv("GRAVITY_TABLES", str(tmp_path))
    Path("solved_copy.py").write_text(SOLVED)
    game = ("--game", "solved_copy:Copy", "--set=players=3", "--set=track_length=6")
    advice = gravity("grade", "optimal", *game)[2].split("`")[1]
    assert gravity(*shlex.split(advice)[1:])[0] == 0
    graded = json.loads(gravity("grade", "optimal", *game, "--games=30", "--json")[1])
    assert (graded["game"], graded["regret"]["per_game"]) == ("copy", 0)
    assert graded["regret"]["decisions"] > 0


def test_a_game_with_no_optional_part_is_evaluated_rated_and_watched(gravity):
    results = json.loads(gravity("evaluate", "mcts", *RACE, "--games=60", "--json")[1])["results"]
    assert [result["opponent"] for result in results] == ["random", "mcts"]
    assert results[0]["win_rate"] > 0.5
    assert json.loads(gravity("tournament", *RACE, "--games=6", "--json")[1])["anchor"] == "random"
    assert "phase: won" in gravity("play", *RACE, "--terminal", "--watch", "--pace=0")[1]


def test_workers_play_it_as_this_process_does(gravity):
    Path("careful.py").write_text("def two(observation, mask):\n    return 0")
    command = ("tournament", "careful:two", *RACE, "--games=30", "--json")
    here, there = (gravity(*command, "--threads", count) for count in (1, 2))
    assert here == there
    assert json.loads(here[1])["games"] > 0


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (("solve", *RACE), "Little Race has no solver"),
        (("grade", "random", *RACE), "Little Race has no solver"),
        (("grade", "random", *RACE, "--exploitability"), "Little Race has no solver"),
        (("evaluate", "optimal", *RACE), "Little Race has no solver"),
        (("evaluate", "greedy", *RACE), "Choose from: random, mcts."),
        (("evaluate", "champion", *RACE), "little_race"),
        (("evaluate", "random", *RACE, "--set=goal=3"), "Little Race options: Unknown key 'goal'"),
        (("replay", "games", "--gif=game.gif"), "Little Race has no picture"),
        (("play", "--game=broken:Game"), 'broken.py", line 2'),
        (("play", "--game=gone.yaml"), "no variant file 'gone.yaml'"),
    ],
)
def test_what_is_lacking_is_said(gravity, command, message):
    Path("broken.py").write_text("\nGame = {}[0]")
    assert gravity("evaluate", "random", *RACE, "--games=1", "--record=games")[0] == 0
    status, out, errors = gravity(*command)
    assert (status, out) == (2, "")
    assert message in errors
    assert not list(Path().glob("*gif*"))


def test_a_record_imports_its_game_only_with_trust(gravity):
    gravity("evaluate", "random", *RACE, "--against=random", "--games=3", "--record=games")
    del game_classes["little_race_v0"]
    for flags in ([], ["--check"], ["--number=1"], ["--gif=game.gif"]):
        status, _, errors = gravity("replay", "games", *flags)
        assert (status, f"would import '{RACE[1]}'" in errors) == (2, True)
    client = make_app(Menu(None, [], 0), 80).test_client()
    answer = client.post("/api/records", data=Path("games").read_bytes())
    assert "would import" in answer.json["error"]
    assert "little_race_v0" not in game_classes
    assert gravity("replay", "games", "--check", "--trust")[1] == "The record is sound. Games: 3.\n"
    assert len(list(read_record("games"))) == 3  # it is registered now


def test_a_stored_name_is_never_taken_for_a_module(gravity):
    Path("never_imported.py").write_text("")
    header = {"format": "gravity-env record", "version": 1, "environment_version": 0}
    Path("games").write_text(json.dumps(header | {"game": "never_imported:Game", "options": {}}))
    assert "Unknown game" in gravity("replay", "games")[2]
    old = ROOT / "tests/env/solver/table_v1.safetensors"
    with safe_open(old, "np") as file:
        header = json.loads(file.metadata()["gravity_table"]) | {"game": "never_imported:Game"}
    save_file(load_file(old), "table", {"gravity_table": json.dumps(header)})
    assert "Unknown game" in gravity("grade", "random", "--game=miniature", "--table=table")[2]
    assert "never_imported" not in sys.modules


@pytest.mark.parametrize(("stem", "first"), [("tiny", "tiny"), ("long", "long (yours)")])
def test_the_menu_offers_a_file_by_its_name(gravity, monkeypatch, stem, first):
    def listen(menu, port):
        assert menu.to_dict()["first"] == first
        assert menu.game(first, {}) == load_game(f"{stem}.yaml") != menu.game("long", {})
        sys.exit("offered")

    Path(f"{stem}.yaml").write_text(TINY)
    monkeypatch.setattr("gravity_cli.playing.server.listen", listen)
    assert gravity("play", "--game", f"{stem}.yaml")[0] == "offered"
