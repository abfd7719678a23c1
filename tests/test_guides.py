"""Each guide's commands run as they are written, and end as its text says."""

import csv
import itertools
import json
import re
from pathlib import Path

import pytest

from tools.guides import DOCS, commands_of, save_files, text_of


@pytest.fixture
def run(gravity, monkeypatch):
    monkeypatch.syspath_prepend(DOCS.parent)  # for examples/, as at the top of a clone

    def run(*words):
        status, output, errors = gravity(*words)
        assert status == 0, errors
        return output + errors

    return run


def win_rate(name, output):
    return float(re.search(rf"^{name} +[\d,]+ +([\d.]+)%", output, re.MULTILINE)[1])


def test_the_training_guide(run):
    save_files("training", Path())
    first, evaluate, plot, network, loss, compare = commands_of("training")

    run(*first)
    assert win_rate("greedy", run(*evaluate)) > 44
    assert "The plot is in progress.png" in run(*plot)
    assert Path("progress.png").stat().st_size
    assert "runs in compiled code" in run(*network)
    assert "except for your loss" in run(*loss)

    table = run(*compare)
    assert 25 < win_rate("runs/network", table) < win_rate("runs/first", table)
    assert win_rate("runs/loss", table) > 44


def test_the_benchmarking_guide(run):
    save_files("benchmarking", Path())
    suite, sweep, check, challenge = commands_of("benchmarking")

    assert "hyperparameters.kl_coef" in run(*suite, "--workers", 1)
    run(*sweep, "--workers", 1)
    with open("runs/ablation/report/runs.csv", encoding="utf-8") as file:
        runs = list(csv.DictReader(file))
    scores = {}
    for row in runs:
        scores.setdefault(row["algorithm"], []).append(float(row["score"]))
    means = {entry: sum(seeds) / 5 for entry, seeds in scores.items()}
    assert means["magnet kl_coef=0"] == pytest.approx(means["maskable_ppo"], abs=0.03)
    assert means["magnet kl_coef=100"] < means["maskable_ppo"] - 0.05

    run(*check, "--workers", 1)
    with open("runs/check/report/runs.csv", encoding="utf-8") as file:
        checked = {(row["algorithm"], int(row["seed"])) for row in csv.DictReader(file)}
    assert checked == set(itertools.product(["magnet", "maskable_ppo"], range(10, 15)))

    # The whole challenge takes minutes, so this runs one seed of one task.
    others = "raw_sets, raw_race, levels_sets, opponents_sets, self_play_sets, self_play_race"
    assert "Magnet" in run(*challenge, "seeds=1", f"entry.skips=[{others}]", "--workers", 1)
    for path in re.findall(r"runs/\S+\.(?:html|png)", text_of("benchmarking")):
        assert Path(path).exists()


def test_the_judging_guide(run):
    train, evaluate, diagnose, exploit, save, mend, gate, confirm = commands_of("judging")
    themes = ("missed doubles", "not stopping the leader")

    run(*train)
    assert win_rate("lookahead", run(*evaluate)) < 33
    diagnosis = run(*diagnose)
    assert "Blunder 1" not in diagnosis
    assert "The worst decisions are in mistakes.html" in diagnosis
    assert all(f"“{theme}”" in Path("mistakes.html").read_text("utf-8") for theme in themes)
    assert float(re.search(r"a gain of ([\d.]+) points", run(*exploit))[1]) > 15

    assert "The graded decisions are in decisions.jsonl" in run(*save)
    assert "win rate" not in run(*mend).partition("Trained")[0]
    assert float(gate[gate.index("--at-least") + 1]) == 0.1
    run(*gate)
    before, after = json.JSONDecoder().raw_decode(run(*confirm, "--json"))[0]
    assert set(list(before["by_theme"])[:2]) == set(themes)
    for theme in themes:
        regrets = [report["by_theme"][theme]["per_decision"] for report in (before, after)]
        assert regrets[1] < regrets[0] / 2
    assert next(iter(after["by_theme"])) == "needless doubles"
