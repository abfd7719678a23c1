"""`check_game` passes sound games, and names what is wrong with broken ones."""

import pytest

from gravity_env import InputError, check_game, load_game
from gravity_env.authoring import BotKind, Scene, Schema
from gravity_env.games.gravity_delta import GravityDelta
from tests.env.games import race
from tests.env.games.race import Race, race_with


def test_our_games_pass_with_every_optional_part(game):
    checked = check_game(game, games=4)
    assert {"picture", "afterstates", "estimate_routine", "bot 'expert'"} < set(checked.parts)
    assert "throw_routine" in checked.parts
    assert checked.moves > 40


@pytest.mark.parametrize("game", ["examples.pig:Pig", Race])
def test_games_from_outside_pass_without_them(game):
    parts = set(check_game(game).parts)
    assert {"rules", "dice", "positions", "observation 'board'", "pickling", "batch"} < parts
    assert not {"picture", "afterstates"} & parts


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (race.NO_ACTION, "rules: a decision has no legal action"),
        (race.HIGH_ACTION, "rules: a legal action is past num_actions"),
        (race.STALE_LEGAL, "rules: legal must be 0 except at a decision"),
        (race.NO_WINNER, "rules: the returns do not sum to zero"),
        (race.NO_REASON, "rules: reason must be an index"),
        (race.NO_MOVER, r"rules: the mover .*\nThe state: legal=3, phase=1, mover=-1"),
        (race.ENDLESS, "rules: a random game had not ended after 500 moves"),
        (race.UNCOUNTED, "rules: a game comes to one chance node twice"),
        (race.RULES_WRITTEN, "rules: a routine changes the rules record"),
        (race.RAISES, r"rules: a routine raised ValueError\('no such move'\)"),
        (race.DRAW_WRITES, "rules: draw_routine changes the state"),
        (race.UNLISTED_FACE, "draw_routine gave 5, which chance_outcomes does not list"),
        (race.LOADED_DIE, r"dice: draw_routine gave 4 [\d,]+ times where chance_outcomes expects"),
        (race.ONE_KEY, "dice: a throw equalled the one 1 before it"),
        (race.OVERRUN, "observation 'board': it writes past its size of 4"),
        (race.UNWRITTEN, r"observation 'board': it leaves entries \[3\] unwritten"),
        (race.NAN, "observation 'board': entry 3 is nan"),
        (race.UNBOUNDED, "observation 'board': entry .* within its bound of 4"),
    ],
)
def test_a_broken_routine_is_named(fault, message):
    with pytest.raises(InputError, match=f"Race fails the check of its .*{message}"):
        check_game(Race(race.Options(fault=fault)), max_moves=500)


class Third(Schema):
    action: int = 2


def without_turn(self, record):
    return Race.write_position(self, record) | {"turn": 0}


def without_face(self, data, states):
    Race.read_position(self, data | {"face": 0}, states)


def with_a_stray_spot(self, state, trail=()):
    return Scene(10, 10, "#000000", spots={7: []})


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"num_players": 5}, "class: num_players must be"),
        ({"chance_outcomes": lambda *_: [(1, 0.5), (2, 0.4)]}, "sum to 1"),
        ({"throw_routine": race.throw_a_one}, "throw_routine: it differs from draw_routine"),
        ({"write_position": without_turn}, "positions: equal positions .* but turn differs"),
        ({"read_position": without_face}, "positions: a position changes when it is read back"),
        ({"write_position": lambda *_: {}}, "positions: read_position refuses"),
        ({"bots": {"mine": BotKind(race.always, Third)}}, r"bot 'mine': .*\[0, 1\], not \[2\]"),
        ({"estimate_routine": race.hope}, "estimate_routine: .*a reward from -1 to 1"),
        ({"describe": lambda *_: None}, "words: describe must give a str"),
        ({"draw_text": lambda *_: 1 / 0}, r"(?s)draw_text failed: ZeroDiv.*test_conformance\.py"),
        ({"picture": with_a_stray_spot}, "picture: it has spots for an action that is illegal"),
        ({"episode_options": ("cap",)}, "options: .* unknown 'cap'"),
        ({}, "pickling: it raised: .*Can't pickle"),
    ],
)
def test_a_broken_part_is_named(parts, message):
    with pytest.raises(InputError, match=message):
        check_game(race_with(**parts), games=10)


def test_afterstates_of_the_wrong_size_are_named():
    game = GravityDelta(load_game("gravity_delta", max_rounds=5).options)
    own = game.afterstates
    game.afterstates = type(own)(own.play, own.encode, own.size - 1, own.active)
    with pytest.raises(InputError, match=f"afterstates: encode returns {own.size}"):
        check_game(game, games=2)


def test_a_batch_that_plays_other_rules_is_named():
    game = Race(race.Options())
    game.own_rules["throw_routine"] = race.throw_a_one.address
    with pytest.raises(InputError, match=r"batch: it comes to another state than State\.apply"):
        check_game(game, games=2)
