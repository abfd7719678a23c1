"""`States`, stepped together, against `State`, one at a time."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from scipy import stats

from gravity_env import InputError, State, States, load_game
from tests.conftest import decisions, random_legal
from tests.strategies import any_game


def check_against_single_states(game, count, steps):
    rng, states = np.random.default_rng(0), game.initial_states(count)
    assert list(states) == [game.initial_state()] * count
    for _ in range(steps):
        before = list(states)
        thrown = states.sample_chance(rng)
        assert not thrown.is_chance.any()
        assert all(a == b for a, b in zip(before, thrown, strict=True) if not a.is_chance)
        actions = random_legal(thrown.action_mask, rng)
        expected = [
            state.apply(action) if state.legal_actions() else state
            for state, action in zip(thrown, actions, strict=True)
        ]
        assert list(states) == before
        states = thrown.apply(actions)
        assert list(states) == expected
        for flag in ("is_chance", "is_terminal", "is_truncated"):
            assert getattr(states, flag).tolist() == [getattr(state, flag) for state in expected]
        assert np.allclose(states.returns, [state.returns for state in expected])
    return states


def test_states_play_to_their_ends_as_single_states_do(game):
    states = check_against_single_states(game, 12, 130)
    assert states.is_terminal.any()


def test_so_do_those_of_a_game_from_outside_which_some_caps_stop():
    states = check_against_single_states(load_game("examples.pig:Pig", goal=9, max_turns=4), 20, 15)
    assert states.is_terminal.any()
    assert states.is_truncated.any()


@settings(max_examples=15, derandomize=True, deadline=None)
@given(any_game())
def test_and_those_of_any_options(game):
    check_against_single_states(game, 3, 20)


def test_sampled_throws_follow_the_seed_and_have_the_right_chances():
    game = load_game("gaining_gravity")
    due = game.initial_state().apply(31).apply(1).apply(8)
    states = States.of(game, [due] * 7200)
    assert list(states[:50].sample_chance(4)) == list(states[:50].sample_chance(4))
    assert list(states[:50].sample_chance(4)) != list(states[:50].sample_chance(5))
    counts = Counter(states.sample_chance(0))
    found = [(counts[due.apply(throw)], 7200 * chance) for throw, chance in due.chance_outcomes()]
    assert stats.chisquare(*zip(*found, strict=True)).pvalue > 0.001


def test_apply_takes_outcomes_at_chance_nodes():
    game = load_game("miniature")
    start = game.initial_state()
    assert list(game.initial_states(2).apply([12, 65])) == [start.apply(12), start.apply(65)]
    with pytest.raises(InputError, match=r"due at index 1, and 11 is no .* sample_chance"):
        game.initial_states(2).apply([12, 11])


@pytest.mark.parametrize("action", [2, -1, 16, 63, 64, 2**40])
def test_a_wrong_action_names_its_index_and_changes_nothing(action):
    states = decisions(load_game("miniature"), 5)
    before, actions = list(states), states.action_mask.argmax(1)
    actions[3] = action
    with pytest.raises(InputError, match=rf"Action {action} is illegal at index 3\. The legal"):
        states.apply(actions)
    assert list(states) == before


@pytest.mark.parametrize("actions", [0, [0], [[0, 0]], [0.0, 0.0], [True, True], None, "ab"])
def test_actions_of_a_wrong_shape_or_type_are_refused(actions):
    with pytest.raises(InputError, match=r"integers of shape \(2,\)"):
        decisions(load_game("miniature"), 2).apply(actions)


def test_other_bad_input_is_refused():
    game = load_game("miniature")
    states, others = game.initial_states(2), load_game("gravity_delta").initial_states(2)
    for call, words in [
        (lambda: game.initial_states(2**21), "count must be .* 1,048,576"),
        (lambda: states.sample_chance("a"), "rng must be a NumPy Generator"),
        (lambda: states.sample_chance(-1), "rng must be a whole number"),
        (lambda: states[0].sample_chance("a"), "rng must be a NumPy Generator"),
        (lambda: states[0].sample_chance(-1), "rng must be a whole number"),
        (lambda: States.concatenate([]), "one or more States"),
        (lambda: States.concatenate([states, states[0]]), "Part 1 must be States, not State"),
        (lambda: States.concatenate([states, others]), "Part 1 is of gravity_delta"),
    ]:
        with pytest.raises(InputError, match=words):
            call()


def test_concatenate_joins_and_no_states_at_all_can_be_stepped(game):
    a, b, none = decisions(game, 3), decisions(game, 2, seed=9), game.initial_states(0)
    assert list(States.concatenate([a, none, b])) == [*a, *b]
    assert none.sample_chance(0).apply([]).returns.shape == (0, game.num_players)


def test_the_mover_at_a_chance_node_is_who_throws():
    after = decisions(load_game("miniature"), 64, 23)
    movers, after = after.current_player, after.apply(after.action_mask.argmax(1))
    assert 0 < after.is_chance.sum() < 64
    assert (after.mover == np.where(after.is_chance, 1 - movers, movers)).all()


def test_a_batch_gives_its_states_and_starts_from_given_ones(game):
    batch, starts = game.batch(6, 0), decisions(game, 6, seed=50)
    assert list(batch.states()) == (dealt := list(batch.states)) != list(starts)
    step = batch.reset(mask=np.arange(6) >= 4, states=starts)
    assert list(batch.states()) == [*dealt[:4], *starts[4:]]
    step = batch.reset(states=starts)
    assert list(batch.states()) == list(starts)
    assert np.array_equal(step.observation, starts.observe())
    batch.reset(0, states=game.initial_states(6))
    assert list(batch.states()) == dealt


def test_a_batch_refuses_states_that_do_not_fit_and_stays_as_it_was():
    game = load_game("gravity_delta", track_length=5)
    batch, ended = game.batch(2, 0, rotate=True), game.initial_states(1).sample_chance(0)
    while not ended.is_terminal[0]:
        ended = ended.apply(ended.action_mask.argmax(1)).sample_chance(0)
    before, fine = list(batch.states), decisions(game, 2, 1)
    for given_, words in [
        ({"states": fine[:1]}, "must be 2 States of gravity_delta"),
        ({"states": decisions(load_game("gravity_delta"), 2)}, "must be 2 States"),
        ({"states": list(fine)}, "must be 2 States"),
        ({"states": States.concatenate([fine[:1], ended])}, "index 1 is finished"),
        ({"states": game.initial_states(2)}, "index 0 has no mover"),
        ({"states": fine, "position": fine[0].to_dict()}, "not both"),
    ]:
        with pytest.raises(InputError, match=words):
            batch.reset(**given_)
    assert list(batch.states) == before


def test_one_player_may_observe_all_the_states():
    states = load_game("miniature").initial_states(8).sample_chance(0)
    for player in (1, np.int8(1), np.array(1)):
        np.testing.assert_array_equal(
            states.observe("board", player), [state.observe(1) for state in states]
        )
    for wrong in (2, -1, 0.5, True):
        with pytest.raises(InputError, match="player must be a whole number from 0 to 1"):
            states.observe("board", wrong)


def test_the_records_of_another_game_cannot_become_states():
    """Compiled code would look for their levels past the end of this game's."""
    many = load_game("gaining_gravity", num_levels=50)
    few = load_game("gaining_gravity", num_levels=1)
    states = many.initial_states(4).sample_chance(0)
    with pytest.raises(InputError, match=r"Build States with States\.of"):
        States(few, states.array)
    with pytest.raises(InputError, match="cannot be built from an array"):
        State(few, states[0].to_array())
    with pytest.raises(InputError, match="Expected a State of"):
        States.of(few, states)
