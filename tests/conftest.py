import os
import tempfile
from dataclasses import replace

import numpy as np
import pytest

import gravity_env
from gravity_cli.main import main
from gravity_env.games.registration import game_classes
from gravity_env.games.storage import reference_of

GAMES = {
    "sets": ("gaining_gravity", {"sets_to_win": 1}),
    "match": ("gaining_gravity", {"sets_to_win": 2, "max_turns": 60, "counterweight": 3}),
    "three": ("gravity_delta", {"players": 3, "track_length": 14}),
    "four": ("gravity_delta", {"max_rounds": 9, "track_length": 20}),
}

HOME_VARIABLES = ("HOME", "USERPROFILE")
# Without these, every folder of the user's is found from the home folder.
FOLDER_VARIABLES = (
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "GRAVITY_GAMES",
    "GRAVITY_TABLES",
    "MINARI_DATASETS_PATH",
)
# For pip alone, which must find the user's package index.
USERS_FOLDERS = {
    name: os.environ[name] for name in (*HOME_VARIABLES, *FOLDER_VARIABLES) if name in os.environ
}


def pytest_configure(config):
    """Hide the user's folders from collection, from shared fixtures and from subprocesses.

    Numba's cache lies beside the source, so nothing is compiled again.
    """
    home = tempfile.TemporaryDirectory(prefix="gravity-tests-")
    patch = pytest.MonkeyPatch()
    config.add_cleanup(home.cleanup)
    config.add_cleanup(patch.undo)
    for name in FOLDER_VARIABLES:
        patch.delenv(name, raising=False)
    for name in HOME_VARIABLES:
        patch.setenv(name, home.name)
    patch.setenv("MPLCONFIGDIR", home.name)  # the tests share one list of fonts


@pytest.fixture(autouse=True)
def _empty_home(tmp_path_factory, monkeypatch):
    """A table or a game that one test saves is unknown to the next."""
    home = tmp_path_factory.mktemp("home")
    for name in HOME_VARIABLES:
        monkeypatch.setenv(name, str(home))


@pytest.fixture(params=GAMES)
def game(request):
    """Each game, in forms that end soon and in every way."""
    name, options = GAMES[request.param]
    return gravity_env.load_game(name, **options)


@pytest.fixture(autouse=True)
def _only_our_games():
    """A game that one test registers is unknown to the next."""
    yield
    for known in [known for known, kind in game_classes.items() if ":" in reference_of(kind)]:
        del game_classes[known]


@pytest.fixture
def gravity(capsys, tmp_path, monkeypatch):
    """Run the command in an empty folder. Returns its exit status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return stopped.value.code, *capsys.readouterr()

    return run


def gym_id(game):
    return f"gravity_env/{game.title.replace(' ', '')}-v0"


def random_legal(mask, rng):
    return (np.asarray(mask) + rng.random(np.shape(mask)) / 2).argmax(-1)


def outcomes(report):
    """A report's results without the name of its agent, to compare with another agent's."""
    return [
        replace(result, by_table=[(table.seats[1:], table.wins) for table in result.by_table])
        for result in report.results
    ]


def decisions(game, count=64, steps=7, seed=0):
    """Some states from the middle of random games."""
    batch, rng = game.batch(count, seed), np.random.default_rng(seed)
    step = batch.reset()
    for _ in range(steps):
        step = batch.step(random_legal(step.action_mask, rng))
    return batch.states
