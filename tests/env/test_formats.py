"""The envelope of stored formats."""

import pytest

from gravity_env import InputError, load_game
from gravity_env.games.stamp import GameStamp
from gravity_env.storage.formats import Format, LaterReleaseError


def step(name):
    return lambda contents: contents | {"steps": [*contents.get("steps", []), name]}


SHEET = Format("sheet", migrations=(step("1 to 2"), step("2 to 3")))
LABEL = {"format": "gravity-env sheet"}


@pytest.mark.parametrize(
    ("version", "steps"),
    [(1, ["1 to 2", "2 to 3"]), (2, ["2 to 3"]), ("2", ["2 to 3"]), (2.0, ["2 to 3"]), (3, [])],
)
def test_a_file_goes_through_the_migrations_after_its_version_in_order(version, steps):
    contents = LABEL | {"version": version, "steps": []}
    assert SHEET.upgraded(contents, "a") == LABEL | {"version": 3, "steps": steps}


def test_a_later_version_is_told_apart_from_damage():
    with pytest.raises(LaterReleaseError, match=r"^a is from a later release: it has version 4"):
        SHEET.upgraded(LABEL | {"version": 4}, "a")


@pytest.mark.parametrize("version", [None, 0, -1, True, 1.5, "one", "²", [1], "9" * 5000])
def test_a_version_that_is_no_whole_number_is_refused(version):
    with pytest.raises(InputError, match=r"^a has the version .* no whole number"):
        SHEET.upgraded(LABEL | {"version": version}, "a")


@pytest.mark.parametrize("contents", [[], None, {"version": 1}, {"format": "other", "version": 1}])
def test_another_kind_of_file_is_refused(contents):
    with pytest.raises(InputError, match=r"^a is no sheet file"):
        SHEET.upgraded(contents, "a")


def test_a_file_with_no_label_and_no_version_has_version_1():
    by_hand = Format("sheet", migrations=(step("1 to 2"),), is_labelled=False)
    assert by_hand.upgraded({}, "a") == {"version": 2, "steps": ["1 to 2"]}


@pytest.mark.parametrize("options", [{}, {"players": 4, "num_levels": 3}])
def test_a_stamp_gives_its_game_back(options):
    game = load_game("gravity_delta", **options)
    assert GameStamp.parse(GameStamp.of(game).model_dump(), "").load_game() == game
