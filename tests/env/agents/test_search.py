"""`gravity_env.search`, against exact answers and against what it promises its network."""

import math

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from benchmarks.search_regret import blank_network, exact_network
from gravity_env import InputError, States, load_game, load_solution, search
from tests.conftest import decisions, random_legal

MINIATURE, THREE = load_game("miniature"), load_game("gravity_delta", players=3)
EXACT = {"noise": 0, "afterstate_weight": math.inf}
ROLL, HOLD = 0, 1


def regret(states, network, simulations, **settings):
    """The mean chance that a decision gives away."""
    values = load_solution(states.game, "equilibrium").batch_action_values(states)
    actions = search(states, network, simulations, 0, **settings).action
    return (np.nanmax(values, axis=1) - values[range(len(states)), actions]).mean()


def wavy_network(states):
    """Any function of the position will do."""
    seen, game = states.observe().astype(float), states.game
    mixed = (seen * np.sin(np.arange(seen.shape[1]) ** 2)).sum(axis=1, keepdims=True)
    waves = np.sin(9 * mixed * np.arange(1, game.num_actions + 3))
    return waves[:, : game.num_actions], waves[:, -game.num_players :] / 2


def watched(network):
    asked = []
    return asked, lambda states: (asked.append(states), network(states))[1]


@pytest.mark.parametrize("simulations", [16, 64])
@pytest.mark.parametrize("game", [MINIATURE, THREE], ids=repr)
def test_with_exact_values_it_plays_and_values_perfectly(game, simulations):
    states, network = decisions(game, 300, 23), exact_network(game)
    assert regret(states, network, simulations, **EXACT) < 1e-4
    assert regret(states, network, 0, **EXACT) > 5e-3
    value = search(states, network, simulations, 0, **EXACT).value
    assert np.median(np.abs(value - network(states)[1]).max(axis=1)) < 1e-3


@pytest.mark.parametrize("weight", [0, 2])
def test_more_simulations_make_up_for_a_poor_network(weight):
    states, network = decisions(MINIATURE, 1500, 23), exact_network(MINIATURE, error=0.1)
    few, some, many = (
        regret(states, network, simulations, noise=0, afterstate_weight=weight)
        for simulations in (4, 24, 144)
    )
    assert few > 1.3 * some > 1.3**2 * many


def test_with_a_blank_network_it_beats_random_play():
    rng, wins = np.random.default_rng(0), 0
    states = MINIATURE.initial_states(300).sample_chance(rng)
    while len(states) > 15:  # the longest games count as lost
        actions, own = random_legal(states.action_mask, rng), states.current_player == 0
        actions[own] = search(states[own], blank_network, 100, rng, noise=0).action
        states = states.apply(actions).sample_chance(rng)
        wins += (states.returns[:, 0] > 0).sum()
        states = states[states.current_player >= 0]
    assert wins > 0.6 * 300


def test_throws_in_a_game_from_outside_are_weighed_by_their_chances():
    # One turn is left: any face but a 1 wins, and holding ends the game with no winner.
    pig = load_game("examples.pig:Pig", goal=10, max_turns=1)
    position = {"legal": [ROLL, HOLD], "mover": 0, "scores": [0, 0], "turn": 0, "at_stake": 8}
    states = States.of(pig, [pig.state_from_dict(position)] * 50)
    result = search(states, blank_network, 400, 0)
    assert (result.action == ROLL).all()
    assert result.action_values.mean(axis=0) == pytest.approx([5 / 6, 0], abs=0.02)
    assert result.value.mean(axis=0) == pytest.approx([5 / 6, -5 / 6], abs=0.02)


def test_a_win_in_two_legs_is_seen_from_the_first():
    states = decisions(MINIATURE, 2000, 23)
    values = load_solution(MINIATURE, "equilibrium").batch_action_values(states)
    rows = states.observe("features")[:, MINIATURE.observation("features").board_size :]
    can_win = rows.reshape(2000, 16, -1)[:, :, 1].any(axis=1)
    result = search(states[can_win], blank_network, 16, 0, noise=0)
    assert can_win.sum() > 30
    assert values[can_win][range(can_win.sum()), result.action] == pytest.approx(1)
    assert (result.value[range(can_win.sum()), states.mover[can_win]] == 1).all()


@pytest.mark.parametrize("weight", [0, 4])
def test_the_network_gets_every_tree_once_a_simulation_and_no_finished_game(game, weight):
    states, (asked, network) = decisions(game, 40, 30), watched(wavy_network)
    before, result = list(states), search(states, network, 20, 0, afterstate_weight=weight)
    assert [len(leaves) for leaves in asked] == [40] * 21
    assert list(asked[0]) == before == list(states)
    every = States.concatenate(asked)
    assert not (every.is_terminal | every.is_truncated).any()
    assert every.is_chance.any() == bool(weight)
    assert states.action_mask[range(40), result.action].all()
    assert (result.visits.sum(axis=1) == 20).all()
    assert (result.visits[range(40), result.action] == result.visits.max(axis=1)).all()
    assert ((result.policy > 0) == states.action_mask).all()
    assert (np.isnan(result.action_values) == (result.visits == 0)).all()


def test_the_policy_is_the_papers_with_the_mixed_value_for_untried_actions():
    states = decisions(load_game("gravity_delta"), 50, 0)
    result, (logits, values) = search(states, wavy_network, 5, 0), wavy_network(states)
    logits, tried = np.where(states.action_mask, logits, -np.inf), result.visits > 0
    priors = softmax(logits, axis=1) * tried
    mean = np.nansum(priors * result.action_values, axis=1) / priors.sum(axis=1)
    mixed = (values[range(50), states.mover] + 5 * mean) / 6
    completed = np.where(tried, result.action_values, mixed[:, None])
    scale = (50 + result.visits.max(axis=1, keepdims=True)) * 0.1
    assert np.allclose(result.policy, softmax(logits + scale * completed, axis=1), atol=1e-5)


def test_simulations_are_shared_by_sequential_halving():
    states = decisions(load_game("gravity_delta"), 5, 0)  # with 16 legal actions
    for most, visits in [(16, [15, 15, 7, 7, 3, 3, 3, 3] + [1] * 8), (4, [24, 24, 8, 8])]:
        found = search(states, wavy_network, 64, 0, max_actions=most).visits
        assert [sorted(row[row > 0], reverse=True) for row in found] == [visits] * 5


def test_the_noise_samples_the_networks_policy_and_without_it_the_likeliest_is_played():
    states = States.of(THREE, [decisions(THREE, 1, 0)[0]] * 5000)
    chances = softmax(wavy_network(states)[0][0, states.action_mask[0]])
    counts = np.bincount(search(states, wavy_network, 0, 0).action, minlength=24)
    assert stats.chisquare(counts[states.action_mask[0]], 5000 * chances).pvalue > 0.001
    likeliest = states[0].legal_actions()[chances.argmax()]
    assert (search(states, wavy_network, 0, 0, noise=0).action == likeliest).all()


def second_legs():
    """Where nobody can win or be blocked next turn, so that every throw is shown to the network."""
    game = load_game(
        "gaining_gravity", layout=["...P...", *["......."] * 3, "11....."], carry=False
    )
    states = decisions(game, 200, 1)
    is_second = np.array([0 in state.to_dict()["dice"] for state in states])
    return states[is_second & (states.action_mask.sum(axis=1) >= 2)]


def test_sibling_actions_meet_the_same_throws_and_trees_do_not():
    asked, network = watched(wavy_network)
    search(second_legs(), network, 4, 0, max_actions=2)
    dice = [[state.to_dict()["dice"] for state in leaves] for leaves in asked]
    assert list(asked[1]) != list(asked[2])
    assert dice[1] == dice[2] != dice[3]
    # A throw that comes again leads on to a leg, which uses up a die.
    assert [one for one in dice[3] if 0 not in one] == [one for one in dice[4] if 0 not in one]
    assert len(set(map(tuple, dice[1]))) > 15


def test_its_throws_are_not_those_of_the_game_with_the_same_seed():
    states, (asked, network) = second_legs(), watched(wavy_network)
    real = states.apply(search(states, network, 1, 7).action).sample_chance(7)
    assert np.mean([a == b for a, b in zip(asked[1], real, strict=True)]) < 0.15


def test_a_seed_repeats_and_keys_make_each_tree_independent_of_the_rest(game):
    def found(states, seed):
        return np.nan_to_num(np.column_stack(search(states, wavy_network, 12, seed)))

    states, keys = decisions(game, 30), np.arange(30)
    assert np.array_equal(found(states, 1), found(states, 1))
    assert not np.array_equal(found(states, 1), found(states, 2))
    assert np.allclose(found(states, keys)[20:], found(states[20:], keys[20:]), atol=1e-5)


def test_finished_games_are_left_out():
    states, rng = decisions(MINIATURE, 40, 0), np.random.default_rng(0)
    for _ in range(40):
        states = states.apply(random_legal(states.action_mask, rng)).sample_chance(rng)
    over, (asked, network) = states.is_terminal, watched(blank_network)
    result = search(states, network, 4, 0)
    assert 0 < over.sum() == 40 - len(asked[0]) < 40
    assert ((result.action == -1) == over).all()
    assert np.array_equal(result.value[over], states.returns[over])
    assert np.allclose(result.policy.sum(axis=1), ~over)
    assert list(states.apply(result.action)[over]) == list(states[over])
    assert search(states[over], pytest.fail).action.tolist() == [-1] * over.sum()


def test_the_logits_of_illegal_actions_are_ignored():
    def masked(states):
        logits, values = wavy_network(states)
        return np.where(states.action_mask, logits, np.nan), values

    states = decisions(MINIATURE)
    plain, other = (search(states, f, 9, 0, afterstate_weight=1) for f in (wavy_network, masked))
    assert np.array_equal(plain.policy, other.policy)


def spoilt(part, number):
    def network(states):
        answer = blank_network(states)
        answer[part][2] = number
        return answer

    return network


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"states": MINIATURE.initial_state()}, "search takes States"),
        ({"states": MINIATURE.initial_states(3)}, "A throw is due at index 0"),
        ({"simulations": -1}, "simulations must be .* from 0 to 100,000"),
        ({"states": MINIATURE.initial_states(50), "simulations": 10**5}, "at most 41 states"),
        ({"noise": math.nan}, "noise must be a number from 0"),
        ({"afterstate_weight": -1}, "afterstate_weight must be"),
        ({"max_actions": 0}, "max_actions must be"),
        ({"seed": np.arange(2)}, r"seed must be integers of shape \(3,\)"),
        ({"seed": 0.5}, "seed must be a NumPy Generator"),
        ({"evaluate": None}, "evaluate must be a function"),
        ({"evaluate": lambda _: np.zeros((3, 16))}, "as a pair"),
        ({"evaluate": lambda _: ("a", "b")}, "can read as numbers"),
        ({"evaluate": lambda _: (np.zeros((3, 16)), np.zeros(3))}, r"shape \(3, 2\), not .*\(3,\)"),
        ({"evaluate": spoilt(0, math.nan)}, "NaN or an infinity at index 2"),
        ({"evaluate": spoilt(0, -math.inf)}, "NaN or an infinity at index 2"),
        ({"evaluate": spoilt(1, math.inf)}, "NaN or an infinity at index 2"),
        ({"evaluate": spoilt(1, 3e38)}, "too large a value.* at index 2.* within 1,000,000 of 0"),
        ({"evaluate": spoilt(1, -1e11)}, "too large a value.* at index 2"),
    ],
)
def test_bad_input_is_refused(given, words):
    with pytest.raises(InputError, match=words):
        search(**{"states": decisions(MINIATURE, 3), "evaluate": blank_network} | given)


def test_the_largest_values_and_logits_that_are_accepted_give_a_sound_policy():
    rng = np.random.default_rng(0)

    def extreme(states):
        logits = rng.choice([-3e38, 3e38], (len(states), 16))
        return logits, rng.choice([-1e6, 1e6], (len(states), 2))

    result = search(decisions(MINIATURE, 32), extreme, 64, seed=0, value_scale=1000)
    np.testing.assert_allclose(result.policy.sum(axis=1), 1, rtol=1e-5)
    assert np.isfinite(result.value).all()
