import json
from collections import Counter

import numpy as np
import pytest
from scipy import stats

import gravity_env
from gravity_env import Pool, load_game
from tests.conftest import random_legal


def rollout(batch, steps=60, step=None):
    rng, steps_seen = np.random.default_rng(0), [step or batch.reset()]
    for _ in range(steps):
        steps_seen.append(batch.step(random_legal(steps_seen[-1].action_mask, rng)))
    return [np.array(field) for field in zip(*steps_seen, strict=True)]


def assert_same(one, other):
    for a, b in zip(one, other, strict=True):
        np.testing.assert_array_equal(a, b)


def against(game, opponent):
    return [None] + [opponent] * (game.num_players - 1)


def test_the_number_of_threads_changes_nothing(game):
    settings = {"seats": against(game, "greedy"), "rotate": True, "observation": "features"}
    one = rollout(game.batch(101, 0, **settings))
    assert_same(one, rollout(game.batch(101, 0, threads=3, **settings)))
    assert one[4].any()


def test_a_bot_plays_the_same_inside_the_loop_and_asked_from_python(game):
    asked = []
    watched = game.batch(
        20, 0, seats=against(game, "greedy"), watch=lambda *seen: asked.append(seen)
    )
    assert_same(rollout(watched), rollout(game.batch(20, 0, seats=against(game, "greedy"))))
    assert asked


def test_throws_do_not_depend_on_what_is_played():
    game, thrown = load_game("gravity_delta", track_length=200), []
    for choose in (lambda mask: mask.argmax(1), lambda mask: 23 - mask[:, ::-1].argmax(1)):
        batch, rounds = game.batch(1, seed=4), {}
        step = batch.reset()
        while len(rounds) < 8:
            position = batch.states[0].to_dict()
            rounds.setdefault(position["round"], (position["green"], position["yellow"]))
            step = batch.step(choose(step.action_mask))
        thrown.append(rounds)
    assert thrown[0] == thrown[1]


@pytest.mark.parametrize("name", ["gaining_gravity", "gravity_delta"])
def test_sampled_throws_have_the_chances_that_states_list(name):
    state = load_game(name).initial_state()
    for _ in range(10):
        while not state.is_chance:
            state = state.apply(state.legal_actions()[0])
        counts = Counter(state.outcome_for(key) for key in range(4000))
        outcomes, chances = zip(*state.chance_outcomes(), strict=True)
        assert counts.keys() == set(outcomes)
        observed = [counts[outcome] for outcome in outcomes]
        assert stats.chisquare(observed, np.multiply(chances, 4000)).pvalue > 1e-4
        state = state.apply(outcomes[0])


def test_neighbouring_seeds_and_episodes_share_no_dice():
    batch, keys = load_game("gravity_delta").batch(500, seed=0), set()
    for _ in range(20):
        batch.reset()
        keys.update(batch.dice_keys.tolist())
    assert len(keys) == 10_000


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ([0, 0, 23], "Action 23 is illegal in slot 2"),
        ([0, -1, 0], "slot 1"),
        ([0, 0, 2**62], "slot 2"),
        (np.array([0, 0, 2**64 - 1], np.uint64), "slot 2"),
        ([0, 0], r"shape \(3,\)"),
        ([[0], [0], [0]], r"shape \(3,\)"),
        ([0.0, 0.0, 0.0], "integers"),
        ([True] * 3, "integers"),
    ],
)
def test_bad_actions_change_no_slot(actions, message):
    batch = load_game("gravity_delta").batch(3, seed=0)
    before = list(batch.states)
    with pytest.raises(ValueError, match=message):
        batch.step(actions)
    assert list(batch.states) == before


def test_returned_arrays_are_never_reused(game):
    batch = game.batch(4, 0)
    first = batch.reset()
    kept = [array.copy() for array in first]
    batch.step(first.action_mask.argmax(1))
    assert_same(first, kept)


def test_a_pool_is_drawn_from_by_weight_for_each_seat_and_game():
    pool = Pool(["random", "greedy", "lookahead"], [3, 1, 0])
    batch = load_game("gravity_delta", players=3).batch(
        4000, 0, seats=[None, pool, pool], rotate=True
    )
    step, members = batch.reset(), batch.pool_members
    assert (members[range(4000), step.current_player] == -1).all()
    shares = np.bincount(members[members >= 0], minlength=3) / 8000
    assert shares == pytest.approx([0.75, 0.25, 0], abs=0.02)
    assert shares[2] == 0


def test_saved_games_go_on_as_if_nothing_had_happened(game):
    settings = {"seats": against(game, Pool(["random", "greedy"])), "rotate": True}
    batch, other = game.batch(9, 0, **settings), game.batch(9, 99, **settings)
    rollout(batch, 11)
    restored = other.restore(json.loads(json.dumps(batch.save())))
    assert_same(rollout(other, step=restored), rollout(batch, step=batch.observe()))
    with pytest.raises(ValueError, match="other seats"):
        game.batch(9).restore(batch.save())


@pytest.mark.parametrize("autoreset", ["next_step", "disabled"])
def test_finished_games_are_saved_too(autoreset):
    game = load_game("gaining_gravity", max_turns=10)
    batch, other = (game.batch(64, seed, autoreset=autoreset) for seed in (0, 99))
    step = batch.reset()
    while not batch.states.is_truncated.any():
        step = batch.step(step.action_mask.argmax(axis=1))
    other.restore(json.loads(json.dumps(batch.save())))
    assert list(other.states) == list(batch.states)
    for one in (batch, other):
        one.step(step.action_mask.argmax(axis=1))
    assert list(other.states) == list(batch.states)
    assert (other.reset().observation == batch.reset().observation).all()


def test_after_an_agents_error_only_reset_goes_on():
    batch = load_game("gravity_delta", players=3).batch(8, 0, seats=[None, lambda *_: 23, "greedy"])
    with pytest.raises(gravity_env.AgentError):
        rollout(batch)
    with pytest.raises(RuntimeError, match="reset"):
        batch.step(np.zeros(8, int))


@pytest.mark.parametrize("observation", ["features", "planes", f"{__name__}:doubled_board"])
def test_a_step_writes_its_observations_in_the_callers_array(observation):
    game = load_game("miniature")
    batches = [game.batch(9, 0, observation=observation) for _ in range(2)]
    first = batches[0].reset()
    actions = first.action_mask.argmax(1)
    out = np.zeros_like(first.observation)
    for misfit in (out[1:], out.astype(float), out[::-1], out.tolist()):
        with pytest.raises(ValueError, match="out must be a writable, contiguous float32 array"):
            batches[0].step(actions, misfit)
    written = batches[0].step(actions, out)
    assert written.observation is out
    np.testing.assert_equal(written, batches[1].step(actions))


def doubled_board(states, players):
    return 2 * states.observe("board", players)
