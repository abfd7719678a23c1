"""What needs no other library. tests/installs/bridges has the rest."""

import importlib
import sys
from pathlib import Path

import pytest

RECORD = Path(__file__).parents[1] / "data" / "gravity_delta_record_v1.jsonl"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "--minari ID"),
        ("--onnx agent.onnx --minari games-v0", "Say which one"),
        ("--onnx agent.onnx --observation board", "go with --minari"),
        ("--minari games-v0 --set players=3", "go with --onnx"),
    ],
)
def test_one_format_must_be_chosen_with_its_own_flags(flags, words, gravity):
    status, _, error = gravity("export", RECORD, *flags.split())
    assert status == 2
    assert words in error


@pytest.mark.parametrize("library", ["onnxruntime", "onnxscript"])
def test_without_onnx_it_says_what_to_install(library, gravity, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, "gravity_training.onnx", raising=False)
    status, _, error = gravity("export", "maskable_ppo", "--onnx", "agent.onnx")
    assert status == 1
    assert 'pip install ".[onnx]"' in error


def test_without_minari_it_says_what_to_install(gravity, monkeypatch):
    monkeypatch.setitem(sys.modules, "minari", None)
    monkeypatch.delitem(sys.modules, "gravity_env.minari", raising=False)
    status, _, error = gravity("export", RECORD, "--minari", "games-v0")
    assert status == 1
    assert 'pip install ".[minari]"' in error


def test_without_open_spiel_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyspiel", None)
    monkeypatch.delitem(sys.modules, "gravity_env.open_spiel", raising=False)
    with pytest.raises(ImportError, match=r'pip install "\.\[open-spiel\]"'):
        importlib.import_module("gravity_env.open_spiel")
