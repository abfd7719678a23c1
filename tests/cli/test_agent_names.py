"""Agents on the command line: many at once, and folders whose names could mean something else."""

import json
import shutil
from pathlib import Path

import pytest

from gravity_env import read_record

RUN = Path(__file__).parents[1] / "data" / "run_v1_td_gravity_delta"
QUICK = ["--against", "random", "--games", 12]


@pytest.mark.parametrize("name", ["greedy", "mcts", "optimal", "equilibrium"])
def test_a_folder_never_takes_the_name_of_a_bot(gravity, name):
    shutil.copytree(RUN, name)
    status, _, err = gravity("evaluate", name, *QUICK)
    assert (status, "Say which game" in err) == (2, True)
    report = json.loads(gravity("evaluate", f"./{name}", *QUICK, "--json")[1])
    assert (report["agent"], report["observation"]) == (f"./{name}", "afterstate")


def test_a_tournament_enters_the_bot_and_not_the_folder_of_its_name(gravity):
    shutil.copytree(RUN, "lookahead")
    out = gravity("tournament", "lookahead", "--game", "miniature", "--games", 1, "--json")[1]
    assert {entry["agent"] for entry in json.loads(out)["ratings"]} == {"lookahead", "greedy"}


def test_a_path_with_marks_takes_parameters_as_agent_and_as_opponent(gravity):
    names = [f"{shutil.copytree(RUN, name)}:depth=1" for name in ("x:lr=3,y=1", "p+q")]
    out = gravity("evaluate", names[0], "--against", names[1], "--games", 1, "--json")[1]
    report = json.loads(out)
    assert [report["agent"], report["results"][0]["opponent"]] == names
    assert set(report["results"][0]["opponent_sha256"]) == {report["sha256"]}


def test_many_agents_get_a_row_each_with_the_result_that_each_has_alone(gravity):
    agents = ["random", "greedy", "lookahead"]
    how = ["--game", "miniature", "--against", "greedy", "--against", "random", "--games", 200]
    reports = json.loads(gravity("evaluate", *agents, *how, "--json", "--record", "all.jsonl")[1])
    assert reports == [json.loads(gravity("evaluate", one, *how, "--json")[1]) for one in agents]
    assert sum(1 for _ in read_record("all.jsonl")) == 1200
    rows = [line.split() for line in gravity("evaluate", *agents, *how)[1].splitlines()]
    rates = [[result["win_rate"] for result in report["results"]] for report in reports]
    tables = [*zip(*rates, strict=True), map(min, rates)]  # each opponent, and the worst case
    assert [(row[0], row[2]) for row in rows if row and row[0] in agents] == [
        (agent, f"{rate:.1%}")
        for table in tables
        for agent, rate in zip(agents, table, strict=True)
    ]


@pytest.mark.parametrize("command", [["solve"], ["grade", "greedy"]])
def test_an_opponent_without_exact_values_is_told_what_works(gravity, command):
    status, _, err = gravity(*command, "--game", "miniature", "--against", "mine:Agent")
    assert status == 2
    assert "against 'mine:Agent'" in err
    assert "random, greedy, lookahead, equilibrium" in err
    assert "`gravity evaluate AGENT --against OPPONENT`" in err
