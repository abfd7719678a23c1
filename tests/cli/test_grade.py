import json
import re
from pathlib import Path

import pytest

from gravity_env import load_game

THREE = ("--game", "gravity_delta", "--set", "players=3")
SAMPLE = Path(__file__).parents[1] / "data" / "positions_v1.jsonl"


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


def test_several_agents_meet_the_same_positions_and_are_compared_in_pairs(gravity):
    words = ("grade", "greedy", "random", "--positions", SAMPLE)
    first, second = json.loads(gravity(*words, "--json")[1])
    assert first["regret"]["decisions"] == second["regret"]["decisions"] == 39
    assert "difference" not in first
    more = second["regret"]["per_decision"] - first["regret"]["per_decision"]
    assert second["difference"]["per_decision"] == pytest.approx(more)
    output = gravity(*words)[1]
    assert f"{more:+.3%}" in output
    assert "estimate" not in output
    for theme, regret in first["by_theme"].items():
        assert re.search(rf"{theme} +{regret['decisions']} .* {regret['per_decision']:.3%}", output)


def test_saved_positions_of_a_judge_are_graded_as_an_estimate(gravity):
    judged = ("--game", "short", "--judge", "champion", "--games", 3)
    played = json.loads(gravity("grade", "greedy", *judged, "--save-positions", "b", "--json")[1])
    output = gravity("grade", "random", "--positions", "b", "--html", "b.html")[1]
    for text in (output, Path("b.html").read_text(encoding="utf-8")):
        assert f"random on {played['regret']['decisions']} positions" in text
        assert "An estimate: these are the chances that champion gives" in text


def test_the_page_draws_both_moves_and_keeps_a_files_text_as_text(gravity):
    header, *lines = map(json.loads, SAMPLE.read_text().splitlines())
    lines = [header | {"opponent": "<b>x"}, *(line | {"themes": ["<i>y"]} for line in lines)]
    Path("b").write_text("\n".join(map(json.dumps, lines)))
    assert gravity("grade", "random", "--positions", "b", "--html", "b.html")[0] == 0
    page = Path("b.html").read_text(encoding="utf-8")
    assert page.count("<article>") == page.count("Better, ") == 10
    assert page.count(">played</text>") >= 20  # in the wide picture and in the narrow one
    assert ("<b>x" in page, "&lt;b&gt;x" in page) == (False, True)
    assert ("<i>y" in page, "&lt;i&gt;y" in page) == (False, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--positions exam --games 5", "--games has no use with --positions"),
        ("--positions absent", "There is no file of positions absent"),
        ("--positions exam --set track_length=13", "There is no exam for"),
        ("random --save-positions new", "takes one agent's decisions"),
        ("--html new --save-positions new", "both name new"),
        ("--html new --save-positions taken", "exists already"),
        ("--html taken", "exists already"),
    ],
)
def test_a_grade_that_is_refused_writes_nothing(gravity, words, message):
    Path("taken").write_text("mine")
    status, output, errors = gravity("grade", "greedy", *words.split(), *THREE)
    assert (status, output) == (2, "")
    assert message in errors
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"taken": "mine"}
