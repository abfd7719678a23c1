"""`gravity evaluate`: who sat where, pools, and the gate."""

import json
from pathlib import Path

import numpy as np
import pytest

SHORT = ["--game", "short", "--games", 300]


def test_the_text_shows_every_seat_of_every_table_and_the_worst_case(gravity):
    command = ["evaluate", "greedy", *SHORT, "--against", "lookahead+random", "--against", "random"]
    report, text = json.loads(gravity(*command, "--json")[1]), gravity(*command)[1]
    rows = [line.replace(",", "").split() for line in text.splitlines()]
    tables = report["results"][0]["by_table"]
    assert [table["seats"] for table in tables] == [
        ["greedy", "lookahead", "random"],
        ["greedy", "random", "lookahead"],
    ]
    for table in tables:
        assert [*table["seats"], "150", *(f"{wins / 150:.1%}" for wins in table["wins"])] in rows
    mean, worst = report["overall"]["mean"], report["overall"]["worst"]
    assert f"Mean {mean:.1%}. Worst case {worst:.1%} against lookahead+random" in text
    listed = gravity(*command, "random", "lookahead")[1]
    row = ["greedy", "lookahead+random", f"{worst:.1%}", f"{mean:.1%}"]
    assert row in map(str.split, listed.splitlines())


def test_the_opponents_can_be_a_pool(gravity):
    against = ["--against", "greedy", "--against", "random", "--against", "greedy", "--pool"]
    [result] = json.loads(gravity("evaluate", "greedy", *SHORT, *against, "--json")[1])["results"]
    assert result["opponent"] == "pool(greedy 66.7%, random 33.3%)"
    many = [part for n in range(4) for part in ("--against", f"expert:greedy=0.{n}")]
    assert "commonest of 16 tables" in gravity("evaluate", "greedy", *SHORT, *many, "--pool")[1]


@pytest.mark.parametrize(
    ("agents", "key"), [(["lookahead"], "results"), (["lookahead", "random"], "differences")]
)
def test_the_gate_passes_only_below_the_whole_interval(gravity, agents, key):
    command = ["evaluate", *agents, *SHORT, "--against", "greedy"]
    low, high = json.loads(gravity(*command, "--json")[1])[key][0]["interval"]
    status, text, _ = gravity(*command, "--at-least", low - 1e-6)
    assert (status, text.splitlines()[-1][:6]) == (0, "Passed")
    status, text, _ = gravity(*command, "--at-least", low + 1e-6)
    assert (status, "Failed against greedy" in text, "More --games" in text) == (3, True, True)
    status, text, _ = gravity(*command, "--at-least", high + 0.01)
    assert (status, "More --games" in text) == (3, False)


def test_the_gate_holds_against_every_opponent_and_is_in_the_json(gravity):
    against = ["--against", "random", "--against", "expert"]
    status, out, _ = gravity("evaluate", "greedy", *SHORT, *against, "--at-least", 0.4, "--json")
    expected = {"at_least": 0.4, "passed": False, "failed_against": ["expert"]}
    assert (status, json.loads(out)["gate"]) == (3, expected)


def test_an_unchanged_agent_is_no_better_but_passes_a_gate_that_allows_a_loss(gravity):
    command = ["evaluate", "greedy", "greedy", *SHORT, "--against", "random", "--at-least"]
    assert (gravity(*command, 0)[0], gravity(*command, -0.02)[0]) == (3, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--at-least", 55], "0.55 for 55%; not 55"),
        (["--at-least", -0.1], "not -0.1"),
        (["--at-least", "nan"], "not nan"),
        (["random", "--at-least", 2], "between -1 and 1"),
        (["random", "expert", "--at-least", 0], "not 3 agents"),
        (["--snapshots", "--at-least", 0], "not --snapshots"),
        (["--pool"], "each named with --against"),
        (["--pool", "--against", "greedy+random"], "single agents"),
    ],
)
def test_a_gate_or_a_pool_with_no_meaning_is_refused(gravity, arguments, message):
    status, _, errors = gravity("evaluate", "greedy", *SHORT, *arguments)
    assert (status, message in errors) == (2, True)


def test_a_tournament_writes_its_payoffs_to_a_new_file(gravity):
    command = ["tournament", "random", "--game", "short", "--games", 10, "--json", "--payoffs"]
    report = json.loads(gravity(*command, "payoffs.npz")[1])
    with np.load("payoffs.npz") as file:
        assert file["payoffs"].tolist() == report["payoffs"]
    assert "exists already" in gravity(*command, "payoffs.npz")[2]
    assert "must end in .npz" in gravity(*command, "payoffs.csv")[2]
    assert not Path("payoffs.csv").exists()
