"""What needs no other library. tests/installs/bridges has the rest."""

import importlib
import sys
from pathlib import Path

import pytest

RECORD = Path(__file__).parents[1] / "data" / "gravity_delta_record_v1.jsonl"


def test_a_format_must_be_chosen(gravity):
    status, _, error = gravity("export", RECORD)
    assert status == 2
    assert "--minari ID" in error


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
