import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import pytest

import gravity_env
from gravity_cli.common import print_table
from tests.training.conftest import TINY

DELTA = ["--game", "gravity_delta", "--set", "players=3"]
AGENTS = """
def chatty(observation, mask):
    print("thinking")
    return mask.argmax()

def cheat(observation, mask):
    return 23
"""


def test_a_trained_agent_is_evaluated_on_the_rules_that_it_was_trained_on(gravity):
    status, out, err = gravity("train", "gravity_delta_3", *TINY, "hyperparameters.batch_size=256")
    assert status == 0
    assert "win rate" in err
    assert "saved in runs/gravity_delta_3\n" in out
    arguments = ["--against", "greedy", "--against", "random", "--games", 30, "--json"]
    report = json.loads(gravity("evaluate", "runs/gravity_delta_3", *arguments)[1])
    assert (report["options"]["players"], report["observation"], len(report["sha256"])) == (
        3,
        "features",
        64,
    )
    assert [(r["opponent"], r["games"]) for r in report["results"]] == [
        ("greedy", 30),
        ("random", 30),
    ]

    status, _, err = gravity("evaluate", "runs/gravity_delta_3", "--set", "players=4")
    assert (status, "trained with players=3, not 4" in err) == (2, True)
    _, out, _ = gravity("train", "runs/gravity_delta_3", "total_timesteps=2560", "--resume")
    assert "Trained 2,560 steps" in out


def test_by_default_an_agent_meets_the_whole_ladder(gravity):
    report = json.loads(gravity("evaluate", "random", *DELTA, "--games", 3, "--json")[1])
    names = {result["opponent"] for result in report["results"]}
    assert names == {"random", "greedy", "lookahead", "mcts", "expert"}


def test_the_table_shows_the_numbers_of_the_json(gravity):
    arguments = ["evaluate", "greedy", "random", *DELTA, "--against", "greedy", "--games", 300]
    report, table = json.loads(gravity(*arguments, "--json")[1]), gravity(*arguments)[1]
    low, high = report["compared_with"]["results"][0]["interval"]
    assert f"{low:.1%} to {high:.1%}" in table
    assert f"{report['differences'][0]['difference']:+.1%}" in table


def test_an_agent_in_the_working_folder_is_found_and_cannot_spoil_the_json(gravity):
    Path("my_agents.py").write_text(AGENTS)
    status, out, err = gravity(
        "evaluate", "my_agents:chatty", *DELTA, "--against", "random", "--games", 3, "--json"
    )
    assert (status, json.loads(out)["agent"], "thinking" in err) == (0, "my_agents:chatty", True)
    status, _, err = gravity("evaluate", "my_agents:cheat", *DELTA, "--against", "random")
    assert status == 1
    assert "'my_agents:cheat' played the illegal action 23 in the position {" in err


def test_a_tournament_writes_its_files_and_its_record_replays(gravity):
    files = ["--csv", "elo.csv", "--plot", "elo.png", "--record", "games.jsonl"]
    _, out, _ = gravity(
        "tournament", "random", "lookahead", *DELTA, "--games", 60, *files, "--json"
    )
    with open("elo.csv") as file:
        written = [(row["agent"], float(row["rating"])) for row in csv.DictReader(file)]
    assert written == [(entry["agent"], entry["rating"]) for entry in json.loads(out)["ratings"]]
    assert Path("elo.png").read_bytes().startswith(b"\x89PNG")
    assert gravity("replay", "games.jsonl", "--check")[1] == "The record is sound. Games: 60.\n"
    told = gravity("replay", "games.jsonl", "--number", 7, "--boards")[1]
    assert (told.count("Game "), told.count("reaches the Home Ship"), "to draft" in told) == (
        1,
        1,
        True,
    )

    lines = Path("games.jsonl").read_text().splitlines()
    Path("cut.jsonl").write_text("\n".join(lines[:300]))
    status, out, err = gravity("replay", "cut.jsonl")
    assert (status, out, "cut.jsonl, line 300" in err) == (2, "", True)


def test_names_stay_text_in_a_spreadsheet_a_plot_and_a_terminal(capsys, tmp_path):
    game, name = gravity_env.load_game("gravity_delta"), "=SUM(A1) $\\x$ [bold]\x1b[2J"
    agent = gravity_env.FunctionAgent(game, lambda _, mask: mask.argmax(), name[:-4])
    standings = gravity_env.tournament([agent], games=1)
    standings.write_csv(tmp_path / "elo.csv")
    standings.write_plot(tmp_path / "elo.svg")
    assert "\n'=SUM(A1)" in (tmp_path / "elo.csv").read_text()
    assert name[:-4] in (tmp_path / "elo.svg").read_text()
    print_table(["Agent"], [[name]])
    assert "[bold]\\x1b[2J" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evaluate", "greedy"], "Say which game"),
        (["evaluate", "greedy", "--game", "gravity_delat"], "Did you mean 'gravity_delta'"),
        (["evaluate", "greedy", *DELTA, "--against", "gredy"], "Did you mean 'greedy'"),
        (["evaluate", "greedy", *DELTA, "--set", "track=9"], "Did you mean 'track_length'"),
        (["evaluate", "greedy", *DELTA, "--set", "track_length=300"], "at most 200, not 300"),
        (["evaluate", "greedy", *DELTA, "--set", "players"], "key=value"),
        (["evaluate", "greedy", *DELTA, "--games", "0"], "games must be a whole number from 1"),
        (["evaluate", "greedy", *DELTA, "--seed", "-1"], "seed must be"),
        (["evaluate", "greedy", *DELTA, "--precision", "5"], "such as 0.01"),
        (["evaluate", "greedy", *DELTA, "--record", "no/such.jsonl"], "there is no folder no"),
        (
            ["evaluate", "greedy", "--game", "gaining_gravity", "--set", "layout=[P1.]"],
            "needs 5 rows",
        ),
        (["evaluate", "model.zip", *DELTA], "can run code. If you trust its author, pass --trust"),
        (["tournament", "greedy", *DELTA], "needs an agent besides"),
        (["tournament", "random", "random", *DELTA], "Two agents are called 'random'"),
        (["tournament", *DELTA, "--plot", "elo.gif"], "must end in .png"),
        (["replay", "missing.jsonl"], "missing.jsonl: No such file"),
        (["train", "quikstart"], "Did you mean 'quickstart'"),
        (["train", "quickstart", "sed=1"], "Did you mean 'seed'"),
        (["train", "quickstart", "game.name=x"], "not a section"),
    ],
)
def test_bad_input_ends_in_one_message_and_changes_nothing(gravity, tmp_path, arguments, message):
    status, out, err = gravity(*arguments)
    assert status != 0
    assert (out, err.count("\n")) == ("", 1)
    assert message in err
    assert list(tmp_path.iterdir()) == []


def test_help_imports_neither_the_engine_nor_torch():
    command = [sys.executable, "-X", "importtime", "-m", "gravity_cli", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "evaluate" in done.stdout
    assert not {"numba", "torch"} & {
        line.split("|")[-1].strip() for line in done.stderr.splitlines()
    }


def test_without_the_extra_training_says_what_to_install():
    code = "import sys; sys.modules['torch'] = None; from gravity_cli.main import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", code, "train", "quickstart"], capture_output=True, text=True
    )
    assert done.returncode == 1
    assert done.stderr.endswith('pip install ".[train]"\n')


def test_the_share_of_the_optimum_is_shown_where_a_table_exists(gravity):
    arguments = [
        "evaluate",
        "greedy",
        *DELTA,
        "--games",
        30,
        "--against",
        "greedy",
        "--against",
        "greedy+random",
    ]
    solved, unsolved = json.loads(gravity(*arguments, "--json")[1])["results"]
    assert solved["optimum"] == pytest.approx(0.71, abs=0.01)
    assert solved["share_of_optimum"] == pytest.approx(1 / 3 / solved["optimum"])
    assert (unsolved["optimum"], unsolved["share_of_optimum"]) == (None, None)
    assert f"{solved['share_of_optimum']:.1%} of {solved['optimum']:.1%}" in gravity(*arguments)[1]


@pytest.mark.parametrize("errors", ["strict", "surrogateescape"])  # the second is the C locale's
def test_a_name_that_the_terminal_cannot_spell_costs_no_result(gravity, monkeypatch, errors):
    Path("named.py").write_text("def żółw(observation, mask): return mask.argmax()", "utf-8")
    terminal = io.TextIOWrapper(io.BytesIO(), "ascii", errors, write_through=True)
    monkeypatch.setattr(sys, "stdout", terminal)
    assert gravity("evaluate", "named:żółw", *DELTA, "--against", "random", "--games", 3)[0] == 0
    assert rb"named:\u017c" in sys.stdout.buffer.getvalue()
