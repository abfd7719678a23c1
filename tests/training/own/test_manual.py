"""Each config on the page "Your own code" trains, with the page's code as `mine.py`."""

import sys

import pytest

from gravity_env import evaluate
from gravity_training import load_config, train
from tests.test_docs import ROOT, blocks

PAGE = ROOT / "docs" / "own-code.md"

# The tracker's config needs MLflow, so tests/installs/test_ecosystem.py trains that one.
CONFIGS = [config for config in blocks(PAGE, "yaml") if "mine:Track" not in config]


@pytest.mark.parametrize("config", CONFIGS, ids=lambda text: text.split("\n")[1][:24])
def test_a_config_trains(config, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "mine.py").write_text("\n\n".join(blocks(PAGE, "python")))
    (tmp_path / "config.yaml").write_text(config)
    short = ["total_timesteps=1024", "num_envs=32", "evaluation={games: 2, every: 1024}"]
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    status = train(load_config(tmp_path / "config.yaml", short), tmp_path / "run")
    assert evaluate(status.folder, games=20, trust=True).results[0].games == 20
    sys.modules.pop("mine", None)
