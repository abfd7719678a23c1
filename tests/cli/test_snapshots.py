import json
import shutil
from pathlib import Path

import matplotlib
import pytest

from gravity_env import evaluate

ROOT = Path(__file__).parents[2]


@pytest.fixture
def run(tmp_path):
    """A run of three-player Gravity Delta, with two snapshots."""
    (folder := tmp_path / "$my_run$" / "snapshots").mkdir(parents=True)
    for steps, name in ((500, "gravity_delta_3/maskable_ppo"), (2000, "gravity_delta_3/champion")):
        shutil.copy(ROOT / f"checkpoints/{name}.safetensors", folder / f"{steps:012}.safetensors")
    return folder.parent


def test_a_runs_snapshots_are_measured_and_drawn_with_the_optimum(gravity, run):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        flags = ("--snapshots", "--games", 6, "--plot", "run.svg", "--json")
        reports = json.loads(gravity("evaluate", run.name, *flags)[1])
    assert [report["steps"] for report in reports] == [500, 2000]
    opponents = {result["opponent"] for result in reports[0]["results"]}
    assert opponents == {"random", "greedy", "lookahead"}
    last = evaluate(reports[1]["agent"], against="greedy", games=6).results[0]
    picture = Path("run.svg").read_text()
    assert f"against greedy: {last.win_rate:.1%}" in picture
    assert "perfect play: 70.9%" in picture
    assert picture.count("perfect play: ") == 3
    assert ">$my_run$<" in picture
    output = gravity("evaluate", run, "--snapshots", "--games", 3, "--against", "random")[1]
    assert "2,000 steps" in output


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("greedy", "--snapshots"), "greedy has no snapshots"),
        (("$my_run$", "greedy", "--snapshots"), "one run folder, not 2"),
        (("$my_run$", "--plot", "new.png"), "needs --snapshots"),
        (("$my_run$", "--snapshots", "--plot", "new.txt"), "must end in .png"),
        (("$my_run$", "--snapshots", "--plot", "old.png"), "exists already"),
        (("$my_run$", "--snapshots", "--plot", "a.png", "--record", "a.png"), "a file each"),
    ],
)
def test_what_cannot_be_drawn_is_refused_before_any_game(gravity, run, words, message):
    Path("old.png").write_text("mine")
    status, output, errors = gravity("evaluate", *words)
    assert (status, output, Path("old.png").read_text()) == (2, "", "mine")
    assert message in errors
