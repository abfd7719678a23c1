import pickle
from collections import Counter

import numpy as np
import pytest

from gravity_env import InputError, Starts, load_game
from tests.conftest import decisions, random_legal


def test_a_share_of_new_games_begin_at_the_starts_with_the_caller_to_move(game):
    states = decisions(game, 4, steps=5)
    seats = [None, *["greedy"] * (game.num_players - 1)]
    batch = game.batch(600, 0, seats=seats, rotate=True, starts=Starts(states, 0.3))
    batch.reset()
    rng = np.random.default_rng(0)
    begun = list(batch.states)
    for _ in range(12):
        step = batch.step(random_legal(batch.observe().action_mask, rng))
        begun += batch.states[step.terminated | step.truncated]
    counts = Counter(state for state in begun if state in set(states))
    assert len(begun) > 700
    assert counts.total() / len(begun) == pytest.approx(0.3, abs=0.05)
    assert len(counts) == 4


def test_every_part_of_a_long_list_of_starts_is_drawn():
    game = load_game("miniature")
    quarters = decisions(game, 4, steps=5)
    starts = Starts(quarters[np.repeat(range(4), 50_000)], 1)
    counts = Counter(game.batch(2000, 0, starts=starts).states)
    assert [counts[state] for state in quarters] == pytest.approx([500] * 4, abs=80)


def test_a_games_length_counts_from_its_start():
    game = load_game("gravity_delta", players=3)
    batch = game.batch(1, 0, starts=Starts(game.initial_states(1).sample_chance(0), 1))
    step = batch.reset()
    assert batch.lengths[0] == 0
    while batch.states[0].to_dict()["round"] == 0:
        step = batch.step(step.action_mask.argmax(1))
    assert batch.lengths[0] == 1


def test_the_other_games_are_as_they_would_have_been_also_in_a_copy():
    game = load_game("miniature")
    starts = Starts(decisions(game, 4, steps=5), 0.5)
    batch = game.batch(50, 0, starts=starts)
    batch.reset()
    copy = pickle.loads(pickle.dumps(batch))
    for state, plain in zip(batch.states, game.batch(50, 0).states, strict=True):
        assert state == plain or state in starts.states
    assert np.array_equal(copy.reset(0).observation, batch.reset(0).observation)


def test_starts_that_compiled_code_could_not_play_are_refused():
    game = load_game("miniature")
    states = decisions(game, 2)
    for bad, share in [
        (game.initial_states(2), 1),
        (states[:0], 1),
        (list(states), 1),
        (states, 2),
    ]:
        with pytest.raises(InputError, match=r"Starts|only at a decision"):
            Starts(bad, share)
    with pytest.raises(InputError, match="starts must be Starts with states of"):
        load_game("short").batch(1, starts=Starts(states, 1))
