import pytest

from gravity_env import load_game

TINY_LAYOUT = [".P.", "...", ".2.", "...", "..."]


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch):
    """The folder that solves write to, in place of the user's own."""
    monkeypatch.setenv("GRAVITY_TABLES", str(tmp_path / "tables"))
    return tmp_path / "tables"


@pytest.fixture
def short():
    return load_game("gravity_delta", players=3, track_length=5)


@pytest.fixture
def tiny():
    return load_game("gaining_gravity", layout=TINY_LAYOUT, counterweight=2, sets_to_win=1)
