import json

import pytest

from gravity_env import load_game

THREE = ("--game", "gravity_delta", "--set", "players=3")


def test_a_grade_shows_the_optimum_the_regrets_and_the_blunders(gravity):
    status, output, _ = gravity("grade", "greedy", *THREE, "--games", 90, "--blunders", 2)
    report = json.loads(gravity("grade", "greedy", *THREE, "--games", 90, "--json")[1])
    assert status == 0
    for figure in (report["optimum"], report["win_rate"], report["by_kind"]["shove"]["per_game"]):
        assert f"{figure:.2%}" in output
    positions = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    assert positions == [blunder["position"] for blunder in report["blunders"][:2]]
    assert load_game("gravity_delta", players=3).state_from_dict(positions[0]).legal_actions()


def test_exploitability_is_given_on_request(gravity, tmp_path, monkeypatch):
    monkeypatch.setenv("GRAVITY_TABLES", str(tmp_path))
    tiny = ("--game", "miniature", "--set", 'layout=[".P.", "...", ".2.", "...", "..."]')
    gravity("solve", *tiny)
    best = json.loads(gravity("solve", *tiny, "--against", "random", "--json")[1])["value"]
    report = json.loads(gravity("grade", "random", *tiny, "--exploitability", "--json")[1])
    assert report["exploitability"]["value"] == pytest.approx(best - 0.5, abs=1e-4)
    assert "a best response gains" in gravity("grade", "random", *tiny, "--exploitability")[1]


def test_gravity_delta_has_no_exploitability(gravity):
    status, output, errors = gravity("grade", "greedy", *THREE, "--exploitability")
    assert (status, output) == (2, "")
    assert "--game miniature" in errors


def test_unsolved_rules_point_to_a_judge_whose_grade_is_called_an_estimate(gravity):
    four = ("grade", "greedy", "--game", "gravity_delta", "--games", 4)
    status, _, errors = gravity(*four)
    assert status == 2
    assert "--judge" in errors
    assert "such as champion" in errors
    output = gravity(*four, "--judge", "champion")[1]
    report = json.loads(gravity(*four, "--judge", "champion", "--json")[1])
    assert (report["estimate"], report["judge"], "optimum" in report) == (True, "champion", False)
    assert "An estimate: these are the chances that champion gives" in output
    assert f"{report['regret']['per_game']:.2%}" in output
    assert f"gives away an estimated {report['blunders'][0]['regret']:.1%}" in output
