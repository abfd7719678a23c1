"""Compiled code checks no bounds, so whatever a user gives must be refused or be sound."""

import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from gravity_env import Agent, AgentError, InputError, States, load_game, make_bot
from gravity_env.envs.aec import GravityAEC
from gravity_env.games.state import state_to_play
from tests.conftest import decisions
from tests.training.test_config import BOMB

GAMES = st.sampled_from(["two_pieces", "miniature", "gravity_delta"]).map(load_game)
NUMBERS = st.integers(-3, 50) | st.sampled_from([127, 128, 255, 256, 2**15, 2**31, 2**63, -(2**64)])
ATOMS = NUMBERS | st.none() | st.booleans() | st.floats() | st.text(max_size=2)
JUNK = st.recursive(ATOMS, lambda inner: st.lists(inner, max_size=5), max_leaves=6)
SHAPES = st.sampled_from([(3,), (3,), (3,), (3, 2), (3, 4), (3, 1), (), (0,), (2,), (4,)])
ARRAYS = arrays.arrays(arrays.scalar_dtypes(), SHAPES) | arrays.arrays(
    "i1", SHAPES, elements=st.integers(-1, 9)
)
quickly = settings(max_examples=150, derandomize=True, deadline=None)


def is_sound(state):
    """Whether it passes the position reader's checks, and is the same state afterwards."""
    return state.game.state_from_dict(state.to_dict()) == state


@quickly
@given(GAMES, JUNK | ARRAYS)
def test_any_action_is_legal_or_is_refused(game, action):
    env = GravityAEC(game)
    env.reset(seed=0)
    before = env.game_state()
    try:
        env.step(action)
    except InputError:
        assert env.game_state() == before
        with pytest.raises(InputError):
            before.apply(action)
    else:
        assert int(action) in before.legal_actions()


@quickly
@given(GAMES, st.sampled_from(["step", "mask", "seed", "seatings", "states"]), ARRAYS | JUNK)
def test_any_array_leaves_a_batch_sound(game, use, array):
    batch = game.batch(3, 0, illegal_action="random")
    before = list(batch.states)
    calls = {
        "step": lambda: batch.step(array),
        "mask": lambda: batch.reset(mask=array),
        "seed": lambda: batch.reset(array),
        "seatings": lambda: game.batch(3, seatings=array).reset(),
        "states": lambda: States(game, array).observe(),
    }
    try:
        calls[use]()
    except InputError:
        assert list(batch.states) == before
    else:
        assert use != "states"
        assert all(map(is_sound, batch.states))


@quickly
@given(GAMES, ARRAYS | JUNK)
def test_an_agents_answer_is_legal_or_is_refused(game, answer):
    agent = type("Odd", (Agent,), {"choose": lambda *_: answer})(game)
    states = decisions(game, 3)
    try:
        actions = agent.act_batch(states)
    except AgentError:
        return
    assert states.action_mask[range(3), actions].all()


@settings(quickly, max_examples=400)
@given(GAMES, st.integers(0, 7), st.data())
def test_a_changed_position_is_refused_or_plays_soundly(game, slot, data):
    position = holder = decisions(game, 8, steps=13)[slot].to_dict()
    key = data.draw(st.sampled_from(sorted(position)))
    while isinstance(holder[key], list | dict) and holder[key] and data.draw(st.integers(0, 5)):
        holder = holder[key]
        key = data.draw(
            st.sampled_from(sorted(holder) if isinstance(holder, dict) else range(len(holder)))
        )
    holder[key] = data.draw(NUMBERS | JUNK)
    try:
        state = state_to_play(game, position)
    except InputError:
        return
    assert np.abs(state.observe(observation="features")).max() <= 4
    assert make_bot("greedy", game).act(state) in state.legal_actions()
    assert all(is_sound(state.apply(action).sample_chance(0)) for action in state.legal_actions())


REFUSALS = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9, 2 * 10**9))
from gravity_env import *
from gravity_training import load_config
game = load_game("gravity_delta")
for code in json.loads(sys.argv[1]):
    try:
        eval(code)
    except InputError as error:
        print(str(error)[:300])
"""


def test_input_past_a_limit_is_refused_within_two_gigabytes(tmp_path):
    (tmp_path / "bomb.yaml").write_text(BOMB)
    (tmp_path / "deep.jsonl").write_text("[" * 90_000)
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(4 * 10**9)  # a sparse file
    expected = {
        "load_config('bomb.yaml')": "more than 10,000 values",
        "load_config('huge')": "limit of 100,000 bytes",
        "list(read_record('huge'))": "limit of 100,000 bytes",
        "list(read_record('deep.jsonl'))": "line 1",
        "make_agent('./huge', game)": "limit of 1,000,000,000 bytes",
        "make_agent('optimal:table=huge', load_game('miniature'))": "limit of 1,000,000,000 bytes",
        "game.batch(10**9)": "1,048,576",
        "load_config('quickstart', ['network.trunk=[99999]'])": "at most 2,048",
        "make_agent('champion:depth=9', game)": "at most 3",
        "make_agent('lookahead:depth=9', load_game('miniature'))": "at most 4",
        "make_agent('mcts:simulations=99999999999', game)": "at most",
        "solve(game)": "What would fit",
    }
    command = [sys.executable, "-c", REFUSALS, json.dumps(list(expected))]
    lines = subprocess.check_output(command, cwd=tmp_path, text=True, timeout=120).splitlines()
    assert [w if w in line else line for w, line in zip(expected.values(), lines, strict=True)] == [
        *expected.values()
    ]
