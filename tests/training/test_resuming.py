"""`--resume` goes on with the run that was begun, or it refuses and writes nothing."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from safetensors import safe_open

from gravity_env import InputError
from gravity_training import load_config, train
from tests.training.conftest import tiny
from tests.training.test_runs import contents, logged, stop_at, weights

RELEASED = Path(__file__).parents[1] / "data" / "run_v1_maskable_ppo"


@pytest.fixture(params=["new", "released"])
def folder(request, run, tmp_path):
    return Path(shutil.copytree(run if request.param == "new" else RELEASED, tmp_path / "run"))


def refuses(folder, message, *overrides):
    before = contents(folder)
    with pytest.raises(InputError, match=message):
        train(load_config(folder, overrides), folder, resume=True)
    assert contents(folder) == before


def test_without_its_state(folder):
    (folder / "resume.safetensors").unlink()
    refuses(folder, "cannot be resumed.*start_from=")


@pytest.mark.parametrize("part", ["network/", "optimizer"])
def test_with_nan_in_its_state(folder, part):
    with safe_open(path := folder / "resume.safetensors", "numpy") as file:
        metadata, tensors = file.metadata(), safetensors.numpy.load_file(path)
    name = next(name for name in tensors if part in name and tensors[name].size > 1)
    safetensors.numpy.save_file(tensors | {name: tensors[name] * np.nan}, path, metadata)
    refuses(folder, "holds NaN")


def test_with_a_cut_state(folder):
    (folder / "resume.safetensors").write_bytes((folder / "resume.safetensors").read_bytes()[:-9])
    refuses(folder, "damaged")


def test_with_fewer_steps_than_it_has_made(folder):
    refuses(folder, "total_timesteps cannot be 10", "total_timesteps=10")


def test_with_rules_that_were_edited_in_its_config(folder):
    path = folder / "config.yaml"
    path.write_text(path.read_text().replace("counterweight: ", "counterweight: 1  # "))
    refuses(folder, r"has options\.counterweight: \d, not 1", "total_timesteps=4096")


def test_an_opponents_file_is_known_by_its_content(run, tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.chdir(home)
    shutil.copy(run / "final.safetensors", "rival.safetensors")
    rival = "rival.safetensors:sample=true"
    config = tiny("a2c", f"opponents={rival}", "evaluation.against=[greedy, rival.safetensors]")
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    train(config, whole)
    train(config, parts, progress=stop_at(512, signal.SIGTERM))

    monkeypatch.chdir(tmp_path)
    train(parts, parts, True, stop_at(1024, signal.SIGTERM))

    monkeypatch.chdir(home)
    Path("rival.safetensors").rename(moved := tmp_path / "moved.safetensors")
    shutil.copy(min(run.glob("snapshots/*")), "rival.safetensors")
    refuses(parts, r"began with another file as rival\.safetensors")

    named = [f"opponents={moved}:sample=true", f"evaluation.against=[greedy, {moved}]"]
    assert train(load_config(parts, named), parts, resume=True).finished
    assert weights(parts) == weights(whole)
    assert logged(parts) == logged(whole)


def test_an_edit_to_the_users_module_is_refused(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "rates.py").write_text("def rate(remaining): return 1e-3")
    config = tiny("a2c", "hyperparameters.learning_rate=rates:rate")
    train(config, tmp_path / "run", progress=stop_at(512, signal.SIGTERM))
    (tmp_path / "rates.py").write_text("def rate(remaining): return 2e-3")
    refuses(tmp_path / "run", "has been edited .*: rates. .*--allow-edited-code")


def test_only_our_own_drafts_are_cleared_away(tmp_path):
    (tmp_path / ".paper.draft.md").write_text("Chapter 1")
    (tmp_path / ".best.gravity-12.draft.safetensors").touch()
    train(tiny("a2c", "total_timesteps=1"), tmp_path)
    assert [path.name for path in tmp_path.glob(".*draft*")] == [".paper.draft.md"]


def test_the_games_in_progress_are_tensors_however_many_they_are(tmp_path):
    sizes = []
    for slots in (8, 2048):
        train(tiny("a2c", "total_timesteps=1", f"num_envs={slots}"), tmp_path / str(slots))
        with (tmp_path / str(slots) / "resume.safetensors").open("rb") as file:
            sizes.append(int.from_bytes(file.read(8), "little"))  # of the header, at most 100 MB
    assert sizes[1] < 1.1 * sizes[0]


def test_the_hint_names_the_folder_and_not_the_bot(gravity):
    quick = ["total_timesteps=1", "num_envs=4", "evaluation.games=2"]
    assert "evaluate ./greedy " in gravity("train", "quickstart", *quick, "--out", "greedy")[1]


def test_a_run_resumes_where_the_locale_is_ascii(tmp_path):
    (tmp_path / "a.yaml").write_text(
        "game: miniature\nnum_envs: 4\ntotal_timesteps: 1\nalgorithm: a2c\n"
        "evaluation: {games: 2, against: ['mcts:simulations=\u00a02']}",
        encoding="utf-8",
    )
    code = "from gravity_training import *; train('a.yaml', 'r')\n"
    code += "assert train(load_config('r', ['total_timesteps=40']), 'r', True).timesteps == 48"
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=ascii_only, check=True)
    assert "\u00a0" in (tmp_path / "r" / "progress.csv").read_text(encoding="utf-8")
