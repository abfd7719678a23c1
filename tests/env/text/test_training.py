"""The dataset, its reward, and fresh positions, which are never an exam's."""

import json

import numpy as np
import pytest

import gravity_env
from gravity_env import InputError, load_game, read_positions, text
from gravity_env.errors import GravityWarning
from gravity_env.records.exams import in_an_exam


def columns_of(rows):
    return {key: [row[key] for row in rows] for key in rows[0] if key != "prompt"}


@pytest.fixture(scope="module")
def exam():
    return read_positions("exam", "short")


def test_the_mean_reward_is_the_exams_regret(exam):
    part = exam[:200]
    rows = json.loads(json.dumps(text.dataset(part), allow_nan=False))
    report = gravity_env.examine("greedy", positions=part)
    played = zip(part.states, report.answers.played, strict=True)
    replies = [f"Move: {text.moves(state)[action]}" for state, action in played]
    prompts = [row["prompt"] for row in rows]
    assert prompts == [text.prompt(state) for state in part.states]

    rewards = text.reward(prompts, replies, trainer_state=None, **columns_of(rows))
    assert -np.mean(rewards) == pytest.approx(report.regret.per_decision)
    assert report.regret.per_decision > 0.01
    assert report.exam == "short_v1"


def test_chat_messages_are_read_and_no_legal_move_earns_minus_one(exam):
    (row,) = text.dataset(exam[:1], chat=True, list_moves=True)
    content = text.prompt(exam.states[0], list_moves=True)
    assert row["prompt"] == [{"role": "user", "content": content}]
    best, worst = (row["moves"][pick(row["regrets"])] for pick in (np.argmin, np.argmax))
    completions = [
        [{"role": "assistant", "content": best}, {"role": "tool", "content": worst}],
        [{"role": "assistant", "content": [{"type": "text", "text": worst}]}],
        [{"role": "assistant", "content": None}],
        f"{best} or {worst}",
        "green d12 yellow d4",
    ]
    rewards = text.reward(prompts=[""] * 5, completions=completions, **columns_of([row] * 5))
    assert rewards == [0, -max(row["regrets"]), -1, -1, -1]
    with pytest.raises(InputError, match="needs the column 'game'"):
        text.reward([""], [best])


def as_seen(state):
    """A position of Gravity Delta with the mover in seat 0, and no count of rounds."""
    position = state.to_dict()
    mover = position["mover"]
    turned = {key: np.roll(position[key], -mover).tolist() for key in ("spaces", "heights")}
    turned |= {"mover": 0, "starter": (position["starter"] - mover) % 3, "round": 0}
    return json.dumps(position | turned)


def test_fresh_positions_are_distinct_valued_as_the_exam_and_not_in_it(exam):
    fresh = text.fresh_positions("short", 1500, seed=1)
    seen = set(map(as_seen, fresh.states))
    assert len(seen) == len(fresh) == 1500
    assert not seen & set(map(as_seen, exam.states))
    values = gravity_env.load_solution("short", "equilibrium").batch_action_values(fresh.states)
    assert np.array_equal(fresh.values, values, equal_nan=True)
    assert (np.nanmax(values, axis=1) - np.nanmin(values, axis=1) > 0.001).all()


def test_the_seed_decides_the_fresh_positions():
    one, same, other = (
        list(text.fresh_positions("miniature", 20, seed).states) for seed in (0, 0, 1)
    )
    assert one == same != other


def test_a_file_loses_the_positions_that_an_exam_has_in_any_seat_and_round(exam, tmp_path):
    path = tmp_path / "mine.jsonl"
    gravity_env.grade("greedy", "short", "equilibrium", games=90, save_positions=path)
    mine, held_out = read_positions(path), set(map(as_seen, exam.states))
    kept = [state for state in mine.states if as_seen(state) not in held_out]
    assert len(kept) < len(mine)
    with pytest.warns(GravityWarning, match=f"{len(mine) - len(kept)} of the"):
        rows = text.dataset(path)
    assert [row["prompt"] for row in rows] == [text.prompt(state) for state in kept]


def test_an_exams_position_is_held_out_at_any_score_of_a_match_and_on_a_level(exam):
    match = load_game("miniature", sets_to_win=3)
    position = read_positions("exam", match).states[0].to_dict() | {"sets": [2, 1], "turn": 9}
    assert in_an_exam(gravity_env.States.of(match, [match.state_from_dict(position)])).all()

    plain = load_game("gravity_delta", players=3)
    level = next(number for number in range(999) if plain.level(number) == exam.states.game)
    levels = load_game("gravity_delta", players=3, num_levels=1, start_level=level)
    state = levels.state_from_dict(exam.states[0].to_dict() | {"level": level})
    assert in_an_exam(gravity_env.States.of(levels, [state])).all()


def test_rules_that_are_not_solved_need_a_judge():
    with pytest.raises(InputError, match="judge="):
        text.fresh_positions("gravity_delta", 10)
    fresh = text.fresh_positions("gravity_delta", 10, judge="champion")
    assert (fresh.provenance.judge, fresh.provenance.estimate) == ("champion", True)
    assert len(text.dataset(fresh)) == 10


def test_a_game_that_runs_out_of_positions_says_so():
    class Guess(gravity_env.Agent):
        def choose(self, states, keys):
            return np.zeros(len(states), int)

        def action_values(self, states):
            return np.tile([0.4, 0.6], (len(states), 1))

    pig = load_game("examples.pig:Pig", goal=4, max_turns=5)
    with pytest.raises(InputError, match=r"gave only \d+ different positions"):
        text.fresh_positions(pig, 1000, judge=Guess(pig))
