"""The routines that are compiled for Gaining Gravity's default shape play as the general ones."""

import numpy as np
import pytest

import gravity_env
from gravity_env.games.gaining_gravity import GainingGravity, rules, shape
from gravity_env.games.gaining_gravity.options import Options
from gravity_env.games.gaining_gravity.records import RULES
from tests.env.games.test_as_released import answered, digest, seen


def hashes(game):
    plays = (seen(game, "board"), seen(game, "features"), answered(game, "greedy", 64))
    return [digest(play) for play in plays]


def test_the_general_routines_give_the_same_games(monkeypatch):
    options = Options(sideways=True, counterweight=3, sets_to_win=2)
    fitted = GainingGravity(options)
    expected = hashes(fitted)
    monkeypatch.setattr(shape, "_DEFAULT", {})
    general = GainingGravity(options)
    assert hashes(general) == expected
    assert general.apply_routine is rules.apply is not fitted.apply_routine


@pytest.mark.parametrize("name", ["gaining_gravity", "miniature", "instant", "two_pieces"])
def test_the_constants_are_those_that_the_rules_record_holds(name):
    game = gravity_env.load_game(name)
    constants = shape.shape(game.options)
    record = np.ndarray(1, RULES, buffer=game.own_rules)[0]
    assert constants == {field: record[field] for field in constants}
