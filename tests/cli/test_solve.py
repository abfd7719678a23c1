import json

import pytest

SHORT = ("--game", "gravity_delta", "--set", "players=3", "--set", "track_length=5")


@pytest.fixture(autouse=True)
def _own_tables(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAVITY_TABLES", str(tmp_path / "tables"))


def test_a_solved_table_is_found_by_the_other_commands(gravity):
    status, _, errors = gravity("evaluate", "optimal", *SHORT, "--against", "greedy")
    assert status == 2
    command = errors.split("`")[1].split()[1:]
    status, output, _ = gravity(*command, "--json")
    solved = json.loads(output)
    assert status == 0
    assert solved["bounds"][0] <= solved["value"] <= solved["bounds"][0] + 1e-4

    arguments = ("--against", "greedy", "--games", 20_000, "--json")
    (result,) = json.loads(gravity("evaluate", "optimal", *SHORT, *arguments)[1])["results"]
    assert result["interval"][0] < solved["value"] < result["interval"][1]


def test_a_table_can_go_to_a_file_of_its_own(gravity, tmp_path):
    status, output, _ = gravity("solve", *SHORT, "--against", "random", "--out", "mine.safetensors")
    assert status == 0
    assert "Perfect play wins" in output
    assert [path.name for path in tmp_path.iterdir()] == ["mine.safetensors"]
    _, output, _ = gravity("grade", "greedy", *SHORT, "--table", "mine.safetensors", "--json")
    assert json.loads(output)["opponent"] == "random"


def test_the_equilibrium_comes_with_what_a_best_response_gains(gravity):
    assert "0.000 points more than equilibrium wins" in gravity("solve", "--game", "miniature")[1]


def test_four_players_at_full_length_are_refused(gravity, tmp_path):
    status, output, errors = gravity("solve", "--game", "gravity_delta", "--json")
    assert (status, output, list(tmp_path.iterdir())) == (2, "", [])
    assert "What would fit" in errors
