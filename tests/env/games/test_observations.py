import hashlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gravity_env import load_game
from gravity_env.envs.spaces import observation_box
from tests.conftest import decisions
from tests.strategies import any_game


def rows(state):
    """Each legal action's row, by name."""
    shape = state.game.observation("features")
    table = state.observe(observation="features")[shape.board_size :].reshape(shape.num_actions, -1)
    return {
        action: dict(zip(shape.row, table[action], strict=True)) for action in state.legal_actions()
    }


@settings(max_examples=40, derandomize=True, deadline=None)
@given(any_game(), st.integers(0, 60))
def test_features_are_the_board_and_a_row_for_each_legal_action_within_the_space(game, steps):
    states, shape = decisions(game, 32, steps), game.observation("features")
    features = states.observe("features")
    table = features[:, shape.board_size :].reshape(32, game.num_actions, -1)
    assert all(seen in observation_box(game, "features") for seen in features)
    assert (features[:, : shape.board_size] == states.observe("board")).all()
    assert (table[:, :, 0] == states.action_mask).all()
    assert not table[~states.action_mask].any()
    waiting = (states.current_player + 1) % game.num_players
    assert not states.observe("features", waiting)[:, shape.board_size :].any()


def test_the_board_tells_apart_all_positions_but_for_the_counter(game):
    states = [state for steps in (1, 6, 25) for state in decisions(game, 400, steps)]
    pairs = {
        (state.observe(0).tobytes(), str(state.to_dict() | {"turn": 0, "round": 0}))
        for state in states
    }
    assert (
        len(pairs) == len({seen for seen, _ in pairs}) == len({shown for _, shown in pairs}) > 500
    )


def test_gaining_gravity_looks_the_same_from_either_seat():
    game = load_game("gaining_gravity")
    for state in decisions(game, 20, 40):
        position = state.to_dict()
        turned = position | {
            "pieces": [
                [piece | {"line": -piece["line"], "column": 6 - piece["column"]} for piece in side]
                for side in position["pieces"][::-1]
            ],
            "prey": [[[-a, 6 - b, w] for a, b, w in side] for side in position["prey"][::-1]],
            "banked": position["banked"][::-1],
            "sets": position["sets"][::-1],
            "mover": 1 - position["mover"],
        }
        for player in (0, 1):
            other = game.state_from_dict(turned).observe(1 - player, "features")
            assert (state.observe(player, "features") == other).all()


def test_a_gaining_gravity_row_says_what_its_leg_takes_and_whether_the_turn_can_win():
    game, wins = load_game("gaining_gravity", sets_to_win=1), 0
    for state in (state for steps in (31, 90) for state in decisions(game, 150, steps)):
        mover, before = state.current_player, state.to_dict()
        for action, row in rows(state).items():
            after = state.apply(action)
            ends = [after.apply(second) for second in after.legal_actions()] or [after]
            assert row["wins"] == any(end.winner == mover for end in ends)
            assert row["loses"] == all(end.winner == 1 - mover for end in ends)
            lying = (after.sample_chance(0).to_dict(), before)
            left, had = (sum(prey[2] for prey in position["prey"][mover]) for position in lying)
            assert 2 * row["taken"] == had - left
            wins += row["wins"]
    assert wins > 10


def test_a_gravity_delta_row_guesses_the_rest_of_the_round():
    position = {"spaces": [4, 10, 12], "heights": [0, 0, 0], "starter": 0, "mover": 0}
    position |= {"green": [2, 7, 9], "yellow": [1, 3, 5]}
    row = rows(load_game("gravity_delta", players=3).state_from_dict(position))[4]
    # 7 - 1 lands on player 1, who takes 9 - 3 to 16. Player 2, pulled after them, has 2 - 5 left.
    spaces = {name: 8 * row[name] for name in ("moved", "end_moved", "end_gap_1", "end_gap_2")}
    assert spaces == {"moved": 6, "end_moved": 12, "end_gap_1": 0, "end_gap_2": -7}
    assert (row["end_height"], row["end_pull"], row["doubles"]) == (1, -1, 0)


@pytest.mark.parametrize(
    ("name", "options", "digest"),
    [
        ("gaining_gravity", {}, "da0e5f4819192478"),
        ("gravity_delta", {"players": 3}, "623de394c37aaf9d"),
        ("gravity_delta", {}, "a0df8ffd244f15bf"),
    ],
)
def test_released_observations_and_dice_never_change(name, options, digest):
    seen = decisions(load_game(name, **options), 200, 45).observe("features")
    coarse = np.floor(seen.astype(float) * 256 + 0.377).astype("<i2")  # spares the last bits
    assert hashlib.sha256(coarse.tobytes()).hexdigest()[:16] == digest
