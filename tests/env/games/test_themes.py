"""Each theme has a small position, in which one action makes its mistake and the best does not."""

import numpy as np
import pytest

from gravity_env import InputError, States, load_game
from gravity_env.games.gravity_delta import GravityDelta
from gravity_env.games.mistakes import mistaken_actions
from tests.conftest import decisions

DELTA = load_game("gravity_delta", players=3)
MINIATURE = load_game("miniature")
FORWARD, BACK = 8, 12  # with the lower die


def draft(spaces, green, yellow, **more):
    position = {"spaces": spaces, "heights": [0, 0, 0], "green": green, "yellow": yellow}
    return DELTA.state_from_dict(position | {"starter": 0, "mover": 0} | more)


def doubles(spaces, **more):
    return draft(spaces, [0, 1, 2], [0, 3, 4], doubles=3, **more)


def second_leg(own, rival, die, carrying=((), ()), banked=((), ()), game=MINIATURE, **more):
    """Player 0 moves. Each player has a prey of weight 1 and one of weight 2."""
    layout = [[[-4, 0, 2], [-3, 2, 1]], [[3, 0, 1], [4, 2, 2]]]
    position = {
        "pieces": [
            [{"line": line, "column": column, "carrying": load}]
            for (line, column), load in zip([own, rival], carrying, strict=True)
        ],
        "prey": [
            [prey for prey in layout[player] if prey[2] not in (*carrying[player], *banked[player])]
            for player in (0, 1)
        ],
        "banked": banked,
        "mover": 0,
        "dice": [0, die],
        "moved_piece": 0,
    }
    return game.state_from_dict(position | more)


def themes(state, best, played):
    values = np.where(States.of(state.game, [state]).action_mask, 0.3, np.nan)
    values[0, best] = 0.6
    assert {best, played} <= set(state.legal_actions())
    mistaken = mistaken_actions(States.of(state.game, [state]), values)
    return {theme for theme, actions in mistaken.items() if actions[0, played]}


LOADED = ([1], ())
EXAMPLES = {
    "missed win": (lambda: draft([27, 10, 5], [5, 1, 1], [1, 2, 3]), 0, 5),
    "handing a rival the win": (lambda: draft([10, 27, 5], [6, 1, 2], [1, 3, 4]), 0, 5),
    "not stopping the leader": (lambda: doubles([10, 5, 20]), 19, 17),
    "missed doubles": (lambda: draft([10, 20, 5], [3, 5, 6], [3, 1, 2]), 0, 5),
    "needless doubles": (lambda: draft([10, 20, 5], [3, 5, 6], [3, 1, 2]), 5, 0),
    "leaving doubles": (lambda: draft([10, 20, 5], [3, 5, 6], [3, 1, 2]), 4, 5),
    "pulled backward": (lambda: draft([10, 14, 2], [3, 7, 2], [1, 4, 6]), 0, 4),
    "missed push": (lambda: doubles([10, 10, 5], heights=[0, 1, 0]), 23, 17),
    "missed ride": (lambda: draft([10, 14, 2], [5, 7, 2], [1, 3, 6]), 0, 1),
    "running too far ahead": (lambda: draft([10, 14, 2], [5, 7, 2], [1, 3, 6]), 0, 4),
    "falling behind": (lambda: draft([10, 14, 2], [5, 7, 2], [1, 3, 6]), 1, 10),
    "missed knock": (lambda: second_leg((-2, 1), (-4, 1), 2, LOADED), FORWARD, BACK),
    "missed tilt": (lambda: second_leg((2, 1), (-2, 1), 3, banked=([2], ())), BACK, FORWARD),
    "missed last prey": (lambda: second_leg((-2, 1), (-5, 1), 2, LOADED, ([2], ())), BACK, FORWARD),
    "tilting the wrong way": (
        lambda: second_leg((3, 1), (-5, 1), 2, banked=((), [2])),
        BACK,
        FORWARD,
    ),
    "walking into a knock": (lambda: second_leg((0, 1), (4, 1), 3, ((), [1])), FORWARD, BACK),
    "missed threat": (lambda: second_leg((-3, 1), (3, 1), 2, LOADED), BACK, FORWARD),
    "missed prey": (lambda: second_leg((-2, 2), (-5, 1), 1), FORWARD, BACK),
    "grabbing prey": (lambda: second_leg((-2, 2), (-5, 1), 1), BACK, FORWARD),
    "carrying too long": (lambda: second_leg((-2, 1), (-5, 1), 2, LOADED), BACK, FORWARD),
    "unloading too soon": (lambda: second_leg((-2, 1), (-5, 1), 2, LOADED), FORWARD, BACK),
    "straying from its prey": (lambda: second_leg((1, 1), (-5, 1), 3), FORWARD, BACK),
    "giving up moment": (lambda: second_leg((1, 1), (-5, 1), 3), BACK, FORWARD),
}


@pytest.mark.parametrize("theme", [*DELTA.themes, *MINIATURE.themes])
def test_a_theme_names_its_mistake_and_not_the_opposite_one(theme):
    position, best, played = EXAMPLES[theme]
    assert theme in themes(position(), best, played)
    assert theme not in themes(position(), played, best)
    assert not themes(position(), best, best)


@pytest.mark.parametrize("theme", ["missed win", "missed knock", "missed last prey"])
def test_a_missed_win_is_called_nothing_else(theme):
    position, best, played = EXAMPLES[theme]
    assert themes(position(), best, played) == {theme}


def test_shoving_a_rival_home_hands_it_the_win():
    assert "handing a rival the win" in themes(doubles([10, 5, 28]), best=19, played=18)


def test_leaving_the_leader_its_best_dice_does_not_stop_it():
    state = draft([3, 21, 0], [6, 2, 1], [1, 3, 4])
    assert "not stopping the leader" in themes(state, best=0, played=5)


def test_a_first_leg_misses_a_knock_only_if_no_second_leg_can_make_it():
    state = second_leg((-1, 1), (-4, 1), 1, LOADED, dice=[2, 1], moved_piece=None)
    assert "missed knock" not in themes(state, best=0, played=FORWARD)  # the other order
    assert "missed knock" in themes(state, best=0, played=BACK)


def test_a_knock_that_only_wins_a_set_of_a_match_is_missed_too():
    match = load_game("miniature", sets_to_win=3)
    state = second_leg((-2, 1), (-4, 1), 2, LOADED, game=match, sets=[0, 2])
    assert themes(state, FORWARD, BACK) == {"missed knock"}


@pytest.mark.parametrize(
    "game",
    [
        load_game("two_pieces"),
        load_game("gravity_delta"),
        load_game("gravity_delta", players=3, num_levels=20),
        load_game("gaining_gravity", num_levels=20),
    ],
    ids=repr,
)
def test_other_rules_have_themes_and_only_legal_actions_make_them(game):
    states = decisions(game, 100, steps=15)
    values = np.where(states.action_mask, np.random.default_rng(0).random((100, 1)), np.nan)
    assert not any(map(np.any, mistaken_actions(states, values).values()))  # all are best
    values *= np.random.default_rng(1).random(values.shape)
    mistaken = np.array(list(mistaken_actions(states, values).values()))
    assert mistaken.any(axis=(1, 2)).sum() >= 5
    assert not (mistaken & ~states.action_mask).any()


def test_a_game_that_measures_a_theme_wrongly_is_told_so(monkeypatch):
    monkeypatch.setattr(GravityDelta, "measure_themes", lambda *_: {"missed win": [1]})
    with pytest.raises(InputError, match="measure_themes must give the theme 'missed win'"):
        themes(doubles([10, 5, 20]), 19, 17)
