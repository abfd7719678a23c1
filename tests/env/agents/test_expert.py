import math

import pytest
from hypothesis import given, settings

from gravity_env import load_game, make_bot
from gravity_env.games.gaining_gravity import value as gaining_value
from gravity_env.games.gravity_delta import value as delta_value
from tests.env.agents.contests import (
    DENYING,
    FOUR,
    MUST_DENY,
    ONE_SET,
    THREE,
    decisions,
    plays_legally,
    win_rate,
    winning_actions,
)
from tests.strategies import gaining_gravity_options, gravity_delta_options

EXTREME = load_game(
    "gaining_gravity", layout=["9P9", "9.9", "9.9", "...", "..."], counterweight=2, sets_to_win=1
)


@pytest.mark.parametrize(
    ("game", "rival", "deals", "least"),
    [
        (ONE_SET, "lookahead", 75, 0.60),
        (THREE, "greedy", 300, 0.45),
        (THREE, "lookahead", 150, 0.40),
        (FOUR, "greedy", 100, 0.32),
    ],
    ids=str,
)
def test_it_beats_the_yardsticks(game, rival, deals, least):
    assert win_rate(game, "expert", rival, deals) >= least


@pytest.mark.parametrize(
    "options",
    [
        {"carry": False},
        {"sideways": True, "counterweight": 12},
        {"layout": ["P...P", "9.5.9", ".7.7.", "3...3", "....."], "split_dice": True},
    ],
    ids=["no carrying", "sideways", "heavy prey"],
)
def test_its_value_carries_over_to_rules_that_it_was_not_fitted_on(options):
    game = load_game("gaining_gravity", sets_to_win=1, **options)
    assert win_rate(game, "expert:positions=0", "greedy", deals=300) > 0.55


def test_knowing_that_its_rivals_are_greedy_helps():
    knowing = win_rate(THREE, "expert:greedy=1", "greedy", deals=400)
    assert knowing > win_rate(THREE, "expert:greedy=0,lookahead=0", "greedy", deals=400) + 0.08


def test_it_denies_a_later_player_the_winning_die():
    state = THREE.state_from_dict(MUST_DENY)
    assert set(make_bot("expert", THREE).best_actions(state)) <= DENYING
    assert not set(make_bot("greedy", THREE).best_actions(state)) & DENYING


@pytest.mark.parametrize("game", [ONE_SET, EXTREME, THREE, FOUR], ids=repr)
def test_it_takes_a_win(game):
    wins = [state for state in decisions(game, 1500, 1) if winning_actions(state)]
    assert len(wins) >= 5
    bot = make_bot("expert", game, seed=0)
    for state in wins:
        after = state
        while after.current_player is not None:
            after = after.apply(bot.act(after))
        assert after.winner == state.current_player


def test_searching_lessens_the_risk_of_losing_on_the_next_turn():
    def risk(bot, state):
        mover = state.current_player
        while state.current_player == mover:
            state = state.apply(bot.act(state))
        return sum(
            chance * can_win(state.apply(throw), 1 - mover)
            for throw, chance in (state.chance_outcomes() if state.is_chance else ())
        )

    def can_win(state, player):
        if state.current_player != player:
            return state.winner == player
        return any(can_win(state.apply(action), player) for action in state.legal_actions())

    searching, hasty = make_bot("expert", ONE_SET), make_bot("expert:positions=0", ONE_SET)
    states = [s for s in decisions(ONE_SET, 600) if searching.act(s) != hasty.act(s)]
    assert sum(risk(searching, s) for s in states) < sum(risk(hasty, s) for s in states)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(gaining_gravity_options(), gravity_delta_options())
def test_it_plays_legally_under_any_options(gaining, delta):
    assert plays_legally("expert", load_game("gaining_gravity", **gaining))
    assert plays_legally("expert", load_game("gravity_delta", **delta))


@pytest.mark.parametrize("value", [gaining_value, delta_value], ids=["gaining", "delta"])
def test_the_fitted_tables_have_the_shapes_that_the_terms_index(value):
    sizes = {name: len(text.split()) for name, text in value.FITTED.items()}
    assert list(sizes.items()) == [(name, math.prod(shape)) for name, shape in value.SHAPES.items()]


@pytest.mark.parametrize(
    ("own", "rival", "chance"), [(0, 2, 1), (2, 0, 0), (3, 3, 0.5), (1, 2, 0.75), (3, 2, 5 / 16)]
)
def test_the_chance_to_win_a_match_of_even_sets(own, rival, chance):
    assert gaining_value.match_chance(own, rival) == pytest.approx(chance)
