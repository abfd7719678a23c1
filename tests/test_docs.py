"""The manual's examples run, and its tables say what the code does."""

import json
import os
import re
import subprocess
import sys
import tomllib
from fnmatch import fnmatch
from pathlib import Path

import pytest

from gravity_env import load_game
from gravity_env.storage.documents import parse_yaml, shipped
from gravity_training import Config, Trial
from gravity_training.benchmarking.study import Study
from gravity_training.benchmarking.suite import Suite, load_suite
from gravity_training.config.algorithms import ALGORITHMS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "checkpoints" / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def section(page, heading):
    return page.read_text().split(f"## {heading}\n")[1].split("\n## ")[0]


def named_rows(text):
    """The names in the first cell of each table row, and the second cell."""
    rows = re.findall(r"^\| (`.*?) \|(.*?)\|", text, re.MULTILINE)
    return {name: rest.strip(" `") for names, rest in rows for name in re.findall("`(.*?)`", names)}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda p: p.name
)
def test_the_examples_run_and_print_the_pictures_shown(page, capsys):
    names = {}
    for code in blocks(page, "python"):
        exec(code, names)
    printed = capsys.readouterr().out
    if "render()" in "".join(blocks(page, "python")):
        assert blocks(page, "text")[0] in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


ONNX_RUNTIME_STAND_IN = """
import os
print("variable:", os.environ.get("ORT_DISABLE_TELEMETRY"))
def disable_telemetry_events():
    print("events off")
def InferenceSession(path):
    raise SystemExit
"""


def test_the_onnx_example_turns_the_runtimes_telemetry_off_before_it_uses_it(tmp_path):
    (tmp_path / "onnxruntime.py").write_text(ONNX_RUNTIME_STAND_IN)
    (code,) = (one for one in blocks(ROOT / "docs" / "bridges.md", "py") if "onnxruntime" in one)
    (tmp_path / "example.py").write_text(code)
    variables = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    printed = subprocess.check_output([sys.executable, tmp_path / "example.py"], env=variables)
    assert printed.decode().splitlines() == ["variable: 1", "events off"]


def test_the_manual_shows_the_landings_of_the_example():
    (code,) = (one for one in blocks(ROOT / "docs" / "own-game.md", "py") if "BAGS" in one)
    example = (ROOT / "examples" / "landing_pig.py").read_text().splitlines()
    assert [line for line in code.splitlines() if line not in example] == []


@pytest.mark.parametrize("name", ["gaining_gravity", "gravity_delta"])
def test_a_games_page_lists_its_options_observations_and_position(name):
    game, page = load_game(name), ROOT / "docs" / f"{name.replace('_', '-')}.md"
    options = named_rows(section(page, "Options"))
    assert {key: json.loads(value) for key, value in options.items()} == game.options_dict()
    observations = section(page, "Observations")
    board, features = game.observation("board"), game.observation("features")
    assert tuple(named_rows(observations)) == tuple(features.row)
    assert re.search(rf"`board` has {board.size} .*`features` has {features.size}\b", observations)
    planes, stated = game.observation("planes"), section(page, "Planes")
    assert str(planes.shape) in stated
    for channel in (*(name for name in planes.names if "," not in name), *planes.scalars):
        assert re.search(rf"`(scalar:)?{re.sub(r'_[0-9]$', '_0', channel.split(':')[-1])}`", stated)
    shapes = section(ROOT / "docs" / "environments.md", "Observations")
    assert all(str(kind.shape) in shapes for kind in game.observations.values())
    position = json.loads(blocks(page, "json")[0])
    assert game.state_from_dict(position).to_dict() == position


def test_the_exams_page_lists_every_theme_and_its_config_loads():
    page = ROOT / "docs" / "exams.md"
    themes = {**load_game("gravity_delta").themes, **load_game("gaining_gravity").themes}
    assert named_rows(section(page, "Themes")) == themes
    assert Config.parse(parse_yaml(blocks(page, "yaml")[0], "the example"), "").positions


def test_the_benchmarks_page_lists_a_suites_keys_and_its_examples_load():
    page = ROOT / "docs" / "benchmarks.md"
    assert set(named_rows(section(page, "A suite").split("###")[0])) == set(Suite.model_fields)
    suite, config = (parse_yaml(block, "the example") for block in blocks(page, "yaml"))
    assert len(Suite.parse(suite, "").jobs()) == 20
    assert len(Study(Config.parse(config, "")).space) == 3
    names = {}
    exec(blocks(page, "python")[0], names)
    learning = names["stock_ppo"](
        Trial(load_game("miniature"), "board", {"lookahead": 1}, 0, {"n_epochs": 1}, ROOT)
    )
    (first, model), (second, _) = next(learning), next(learning)
    assert (first, second) == (0, 2048)
    assert model.env.get_attr("opponents")[0][0].agents[0].name == "lookahead"


def test_the_manual_states_the_standard_suites_budget():
    suite, text = (
        load_suite("standard")[0],
        section(ROOT / "docs/benchmarks.md", "The standard suite"),
    )
    assert f"{len(suite.jobs())} runs of {suite.budget}" in text


def test_the_citation_describes_this_release():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    citation = parse_yaml((ROOT / "CITATION.cff").read_text(), "CITATION.cff")
    assert [citation[key] for key in ("title", "abstract", "version", "license")] == [
        project[key] for key in ("name", "description", "version", "license")
    ]
    assert citation["authors"][0]["name"] in (ROOT / "LICENSE").read_text()


def test_the_animations_are_small():
    sizes = [path.stat().st_size for path in ROOT.glob("docs/pictures/*.gif")]
    assert len(sizes) == 2
    assert max(sizes) < 1_000_000


def test_the_training_page_lists_every_key_algorithm_and_config():
    page = ROOT / "docs" / "training.md"
    keys = named_rows(section(page, "The config"))
    assert list(keys) == list(Config.model_fields)
    defaults = Config.parse({"game": "gravity_delta"}, "").model_dump(mode="json")
    for key, shown in keys.items():
        if shown:
            stated = Config.parse({"game": "gravity_delta", key: parse_yaml(shown, key)}, key)
            assert stated.model_dump(mode="json") == defaults
    assert Config.parse(parse_yaml(blocks(page, "yaml")[0], "the example"), "").curriculum
    text = page.read_text()
    for name in filter(lambda name: ALGORITHMS.portable(name) == name, ALGORITHMS):
        assert all(
            f"`{key}`" in text for key in [name, *ALGORITHMS[name].hyperparameters.model_fields]
        )
    patterns = named_rows(text.split("## The config")[0])
    assert all(any(fnmatch(name, pattern) for pattern in patterns) for name in shipped())
