"""Keeping tables: resuming, finding, refusing, and the agents that play from them."""

import hashlib
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from gravity_env import (
    InputError,
    evaluate,
    load_game,
    load_solution,
    make_agent,
    read_record,
    solve,
)
from gravity_env.errors import GravityWarning
from gravity_env.solver import memory, optimum, store
from gravity_env.solver.table import Table
from tests.conftest import decisions

KEPT = Path(__file__).with_name("table_v1.safetensors")  # track 5, against greedy
GAME = load_game("gravity_delta", players=3)


class Interrupt(BaseException):
    """Like Ctrl-C, but one that escapes fails a test and does not stop the run."""


def interrupt(label, done, total):
    raise Interrupt


@pytest.mark.parametrize("against", ["greedy", "equilibrium"])
@pytest.mark.parametrize("name", ["short", "tiny"])
def test_an_interrupted_solve_resumes(request, tables, tmp_path, name, against):
    game = request.getfixturevalue(name)
    with pytest.raises(Interrupt):
        solve(game, against, progress=interrupt)
    with pytest.raises(InputError, match=r"is not finished\. `gravity solve --game"):
        make_agent(f"optimal:against={against}", game)
    (path,) = tables.iterdir()
    status, resumed_steps, fresh_steps = Table.read(path).status, [], []
    assert status.sweeps + status.inductions > 0

    resumed = solve(game, against, progress=lambda *step: resumed_steps.append(step))
    fresh = solve(game, against, out=tmp_path / "t", progress=lambda *s: fresh_steps.append(s))
    assert resumed.value == pytest.approx(fresh.value, abs=1e-4)
    assert resumed_steps[:1] != fresh_steps[:1]


def test_the_threads_do_not_change_a_table(short, tmp_path):
    one, three = (solve(short, out=tmp_path / str(n), threads=n).table for n in (1, 3))
    assert np.array_equal(one.lower, three.lower)
    assert np.array_equal(one.upper, three.upper)


def test_a_table_that_is_good_enough_is_not_solved_again(short, tables):
    assert solve(GAME, progress=interrupt).path.parent.name == "tables"
    assert not tables.exists()
    rough = solve(short, tolerance=1e-2)
    assert solve(short, tolerance=1e-2, progress=interrupt).value == rough.value
    assert solve(short, tolerance=1e-5).table.gap <= 1e-5 < rough.table.gap


def test_the_optimum_is_known_wherever_there_is_a_table(short):
    greedy = make_agent("greedy", short)
    assert optimum(short, greedy) is None
    value = solve(short).value
    assert optimum(short, greedy) == value
    for cap, expected in ((5000, value), (1, None)):  # in one round the value is out of reach
        capped = load_game("gravity_delta", players=3, track_length=5, max_rounds=cap)
        assert optimum(capped, make_agent("greedy", capped)) == expected
    response = solve(short, "equilibrium").value
    assert optimum(short, make_agent("equilibrium", short)) == response
    for name in ("expert", "optimal", "mcts:simulations=5"):
        assert optimum(GAME, make_agent(name, GAME)) is None
    for game in map(load_game, ("gravity_delta", "gaining_gravity")):
        assert optimum(game, make_agent("greedy", game)) is None


def test_a_bot_with_other_parameters_is_another_opponent():
    game = load_game("miniature")
    assert optimum(game, make_agent("lookahead:depth=2", game)) > 0.5
    assert optimum(game, make_agent("lookahead:depth=1", game)) is None


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gravity_delta", r"976,257 positions.* GB .*players=3 up to track_length=\d+"),
        ("gaining_gravity", r"e\+\d+ positions.* GB .*--game miniature"),
    ],
)
def test_a_problem_that_is_too_large_is_refused_with_what_would_fit(
    tables, monkeypatch, name, message
):
    monkeypatch.setattr(memory, "available", lambda: 16 * 10**9)
    with pytest.raises(InputError, match=message):
        solve(name)
    with pytest.raises(InputError, match=message):
        make_agent("optimal", load_game(name))
    assert not tables.exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"against": "gready"}, "Did you mean 'greedy'"),
        ({"tolerance": 0}, "tolerance must be from"),
        ({"tolerance": float("nan")}, "tolerance must be from"),
        ({"threads": 0}, "threads must be"),
        ({"out": "no/such/folder/table"}, "there is no folder"),
    ],
)
def test_bad_settings_are_refused(short, tables, settings, message):
    with pytest.raises(InputError, match=message):
        solve(short, **settings)
    assert not tables.exists()


@pytest.mark.parametrize("version", [1, 2])
def test_a_file_of_each_version_still_loads(short, version):
    kept = load_solution(short, table=KEPT.with_name(f"table_v{version}.safetensors"))
    assert kept.value == pytest.approx(solve(short).value, abs=1e-4)


def rewrite(source, path, share_zeroed=0.0, **status):
    """Damage that leaves a well-formed file, with bounds that are in order."""
    with safe_open(source, "np") as file:
        header = json.loads(file.metadata()["gravity_table"])
    header["status"] |= status
    tensors = load_file(source)
    for tensor in tensors.values():
        tensor.reshape(-1)[: int(share_zeroed * tensor.size)] = 0
    save_file(tensors, path, {"gravity_table": json.dumps(header)})


@pytest.mark.parametrize("damage", [{"share_zeroed": 0.5}, {"bounds": [0.1, 0.1]}], ids=str)
def test_a_table_whose_values_changed_is_refused(short, tmp_path, damage):
    solved = solve(short)
    rewrite(solved.path, tmp_path / "same")
    assert load_solution(short, table=tmp_path / "same").value == solved.value
    rewrite(solved.path, tmp_path / "changed", **damage)
    with pytest.raises(InputError, match="changed is no sound table: it does not match its check"):
        load_solution(short, table=tmp_path / "changed")


def test_the_shipped_tables_have_checksums_too(tmp_path, monkeypatch):
    listed = json.loads((store.SHIPPED / "sha256.json").read_bytes())
    paths = store.SHIPPED.glob("*.safetensors")
    assert listed == {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}
    sound = load_solution(GAME).path
    rewrite(sound, tmp_path / sound.name, share_zeroed=0.5)
    shutil.copy(store.SHIPPED / "sha256.json", tmp_path)
    monkeypatch.setattr(store, "SHIPPED", tmp_path)
    with pytest.raises(InputError, match=r"does not match its checksum\. Install"):
        load_solution(GAME)


@pytest.mark.parametrize("kept_bytes", [0, 100, -9])
def test_a_cut_table_costs_the_optimum_and_not_the_result(short, tables, tmp_path, kept_bytes):
    tables.mkdir()
    (tables / store.file_name(short, "greedy")).write_bytes(KEPT.read_bytes()[:kept_bytes])
    with pytest.warns(GravityWarning, match="The optimum is left out.* is damaged"):
        [result] = evaluate("random", short, "greedy", games=6, record=tmp_path / "r").results
    assert (result.games, result.optimum, result.share_of_optimum) == (6, None, None)
    assert len(list(read_record(tmp_path / "r"))) == 6


def test_a_table_for_other_rules_is_refused_by_name(short, tmp_path):
    with pytest.raises(InputError, match=r"track_length=5\), not for .* differ in track_length"):
        make_agent(f"optimal:table={KEPT}", GAME)
    copy = tmp_path / "table"
    copy.write_bytes(KEPT.read_bytes())
    with pytest.raises(InputError, match="against greedy, not against random"):
        solve(short, "random", out=copy)
    assert copy.read_bytes() == KEPT.read_bytes()
    with pytest.raises(InputError, match=r"no table for .*--set track_length=5 --against greedy"):
        make_agent("optimal", short)


@pytest.mark.parametrize(
    ("tensors", "header", "message"),
    [
        (lambda t: {name: x[:, :-1].copy() for name, x in t.items()}, {}, "shapes are"),
        (lambda t: t | {"lower": t["lower"].astype(float)}, {}, "lower holds float64"),
        (lambda t: t | {"upper": t["upper"] * np.nan}, {}, "not from 0 to 1"),
        (lambda t: t | {"upper": t["upper"] / 2}, {}, "do not lie under"),
        (lambda t: {"lower": t["lower"]}, {}, "no sound table.*upper"),
        (dict, {"against": "equilibrium"}, "shapes are"),
        (dict, {"version": 2}, "does not match its checksum"),
        (dict, {"version": 3}, "version 3, and this release reads table files up to version 2"),
        (dict, {"game": "chess"}, "Unknown game"),
        (dict, {"status": {"bounds": [0, 7]}}, "at most 1"),
    ],
)
def test_a_damaged_table_is_refused(short, tmp_path, tensors, header, message):
    with safe_open(KEPT, "np") as file:
        header = json.loads(file.metadata()["gravity_table"]) | header
    save_file(tensors(load_file(KEPT)), tmp_path / "t", {"gravity_table": json.dumps(header)})
    with pytest.raises(InputError, match=message):
        load_solution(short, table=tmp_path / "t")


def test_a_file_that_is_cut_short_or_missing_is_refused(short, tmp_path):
    (tmp_path / "cut").write_bytes(KEPT.read_bytes()[:-9])
    for name, message in (("cut", "cut is damaged"), ("missing", "There is no table at")):
        with pytest.raises(InputError, match=message):
            load_solution(short, table=tmp_path / name)


@pytest.mark.parametrize("name", ["optimal", "optimal:against=random", "equilibrium"])
@pytest.mark.parametrize("game", [GAME, load_game("miniature")], ids=repr)
def test_an_agent_survives_pickling_and_draws_from_its_keys(game, name):
    agent, states = make_agent(name, game), decisions(game, count=500)
    keys = np.random.default_rng(0).integers(2**63, size=(2, len(states)))
    actions = agent.answer(states, keys[0])
    assert np.array_equal(pickle.loads(pickle.dumps(agent)).answer(states, keys[0]), actions)
    assert not np.array_equal(agent.answer(states, keys[1]), actions)
    assert agent.probabilities(states)[np.arange(len(states)), actions].min() > 0


def test_only_a_decision_of_the_same_game_has_action_values(short):
    solution = load_solution(GAME)
    with pytest.raises(InputError, match="Only a decision"):
        solution.action_values(GAME.initial_state())
    with pytest.raises(InputError, match="Expected a State of"):
        solution.action_values(short.initial_state().sample_chance(0))
