"""Files of positions: what `grade` saves, and how one reads that is damaged or saved again."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

from gravity_env import InputError, examine, grade, load_game, load_solution, read_positions
from gravity_env.arena import grading
from gravity_env.errors import GravityWarning

GAME = load_game("gravity_delta", players=3)
SAMPLE = Path(__file__).parents[2] / "data" / "positions_v1.jsonl"
LINES = SAMPLE.read_text().splitlines()


def assert_same(one, other):
    assert list(one.states) == list(other.states)
    assert np.array_equal(one.values, other.values, equal_nan=True)
    assert (one.themes, one.provenance) == (other.themes, other.provenance)
    assert one.played.tolist() == other.played.tolist()


def with_line(number, change):
    """The sample's lines, with one of them changed in place by a function."""
    data = json.loads(LINES[number - 1])
    change(data)
    return [*LINES[: number - 1], json.dumps(data), *LINES[number:]]


def written(folder, lines):
    path = folder / "b.jsonl"
    path.write_text("\n".join(lines))
    return path


def test_the_sample_of_version_1_opens():
    positions = read_positions(SAMPLE)
    assert (positions.states.game, len(positions)) == (GAME, len(LINES) - 1)
    assert (positions.provenance.opponent, positions.provenance.estimate) == ("greedy", False)
    exact = load_solution(GAME).batch_action_values(positions.states)
    assert positions.values == pytest.approx(exact, abs=1e-6, nan_ok=True)


@pytest.mark.parametrize("name", ["b.jsonl", "b.jsonl.gz"])
def test_the_saved_decisions_are_those_that_were_graded(tmp_path, name):
    report = grade("expert", "miniature", games=40, save_positions=tmp_path / name)
    positions = read_positions(tmp_path / name)
    regrets = (
        np.nanmax(positions.values, 1) - positions.values[range(len(positions)), positions.played]
    )
    assert len(positions) == report.regret.decisions
    assert regrets.mean() == pytest.approx(report.regret.per_decision, abs=1e-6)
    for theme, regret in report.by_theme.items():
        assert sum(theme in names for names in positions.themes) == regret.decisions
    assert (tmp_path / name).read_bytes().startswith(b"{") == name.endswith("l")
    with pytest.raises(InputError, match="exists already"):
        grade("expert", "miniature", games=40, save_positions=tmp_path / name)


def test_a_judges_values_stay_an_estimate(tmp_path):
    grade("greedy", "short", games=3, judge="champion", save_positions=tmp_path / "b")
    report = examine("random", positions=tmp_path / "b")
    assert (report.estimate, report.judge, report.noise) == (True, "champion", None)


def test_past_the_limit_the_first_decisions_are_saved_with_a_warning(tmp_path, monkeypatch):
    monkeypatch.setattr(grading, "MAX_POSITIONS", 5)
    with pytest.warns(GravityWarning, match="Only the first 5 of"):
        grade("greedy", "miniature", games=10, save_positions=tmp_path / "b")
    assert len(read_positions(tmp_path / "b")) == 5


SAVED_AGAIN = {
    "crlf": "\r\n".join(LINES).encode(),
    "cr": "\r".join(LINES).encode(),
    "byte-order mark": "\n".join(LINES).encode("utf-8-sig"),
    "blank lines": ("\n" + "\n \t\n".join(LINES) + "\n\n").encode(),
    "utf-16": "\r\n".join(LINES).encode("utf-16"),
    "compressed": gzip.compress(SAMPLE.read_bytes()),
    "no themes": "\n".join(with_line(2, lambda line: line.pop("themes"))).encode(),
    "no count": "\n".join(with_line(1, lambda line: line.pop("positions"))).encode(),
}


@pytest.mark.parametrize("how", SAVED_AGAIN)
def test_a_file_that_was_saved_again_reads_the_same(tmp_path, how):
    (tmp_path / "b").write_bytes(SAVED_AGAIN[how])
    assert_same(read_positions(tmp_path / "b"), read_positions(SAMPLE))


def first_value(value):
    return lambda line: line["values"].update({next(iter(line["values"])): value})


FAULTS = [
    ([], "line 1: the file is empty"),
    (LINES[1:], "line 1: this is no positions file"),
    (LINES[:1], "line 1: the file is cut short"),
    (LINES[:5], "line 5: the file is cut short: it ends after 4 of"),
    ([*LINES[:5], LINES[5][:60]], "line 6: expected one JSON object"),
    ([*LINES, LINES[1]], f"line {len(LINES) + 1}: the file goes on after"),
    (LINES + LINES, f"line {len(LINES) + 1}: a second header"),
    ([*LINES[:2], "1" * 200_000], "line 3: the line is longer"),
    (with_line(1, lambda line: line.update(version=2)), "line 1: this is from a later release"),
    (with_line(1, lambda line: line["options"].update(track_length=31)), "line 1: .* track_length"),
    (with_line(3, lambda line: line["values"].update({"21": 0.5})), "line 3: .* illegal action 21"),
    (with_line(3, lambda line: line["values"].popitem()), 'line 3: "values" lacks the action'),
    (with_line(3, first_value(1.5)), "line 3: .* must be at most 1"),
    (with_line(3, first_value(float("nan"))), "line 3: .* finite"),
    (with_line(3, lambda line: line.update(errors={"21": 0})), 'line 3: "errors" has the illegal'),
    (with_line(4, lambda line: line.update(played=21)), 'line 4: "played" is the illegal'),
    (with_line(4, lambda line: line["position"].update(mover=3)), "line 4: Impossible position"),
]


@pytest.mark.parametrize(("lines", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_a_fault_is_refused_with_its_line(tmp_path, lines, message):
    with pytest.raises(InputError, match=f"b.jsonl, {message}"):
        read_positions(written(tmp_path, lines), GAME)


def test_a_compressed_file_that_is_cut_is_refused(tmp_path):
    (tmp_path / "b.gz").write_bytes(SAVED_AGAIN["compressed"][:-20])
    with pytest.raises(InputError, match=r"line \d+: the file is cut short"):
        read_positions(tmp_path / "b.gz")


def test_another_game_and_a_missing_file_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"line 1: these positions are for gravity_delta_v0"):
        read_positions(SAMPLE, "miniature")
    with pytest.raises(InputError, match="There is no file of positions"):
        read_positions(tmp_path)


def test_a_theme_of_ones_own_counts_all_the_regret_of_its_positions(tmp_path):
    tagged = [json.dumps(json.loads(line) | {"themes": ["mine"]}) for line in LINES[1:]]
    report = examine("random", positions=written(tmp_path, [LINES[0], *tagged]))
    assert list(report.by_theme) == ["mine"]
    assert report.by_theme["mine"].per_decision == pytest.approx(report.regret.per_decision, 0.01)
