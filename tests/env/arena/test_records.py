import json
from pathlib import Path

import pytest

from gravity_env import AgentError, State, evaluate, load_game, read_record
from gravity_env.records.replay import read_game

DATA = Path(__file__).parents[2] / "data"
PLAYTHROUGHS = {
    "gaining_gravity": ({"sets_to_win": 2}, "lookahead", 0),
    "gravity_delta": ({}, "greedy", 7),
}


def told(path):
    return "\n".join(next(read_record(path)).narrate()) + "\n"


@pytest.mark.parametrize("name", PLAYTHROUGHS)
def test_a_stored_record_still_reads_as_its_playthrough(name):
    assert told(DATA / f"{name}_record_v1.jsonl") == (DATA / f"{name}_playthrough.txt").read_text()


@pytest.mark.parametrize("name", PLAYTHROUGHS)
def test_the_yardsticks_still_play_that_game_for_that_seed(name, tmp_path):
    options, opponent, seed = PLAYTHROUGHS[name]
    path = tmp_path / "games.jsonl"
    evaluate("greedy", load_game(name, **options), opponent, games=1, seed=seed, record=path)
    assert told(path) == (DATA / f"{name}_playthrough.txt").read_text()


def damaged(tmp_path, change):
    lines = (DATA / "gravity_delta_record_v1.jsonl").read_text().splitlines()
    path = tmp_path / "damaged.jsonl"
    path.write_text("\n".join(change(lines)) + "\n")
    return path


def with_line(number, **fields):
    return lambda lines: [
        json.dumps(json.loads(line) | fields) if at == number else line
        for at, line in enumerate(lines, 1)
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda lines: [], "line 1: the record is cut short"),
        (lambda lines: lines[1:], "line 1: this is no record file"),
        (with_line(1, version=2), "line 1: .*version 2"),
        (with_line(1, environment_version=7), "line 1: Unknown game"),
        (with_line(1, options={"players": 3}), "line 2: expected 3 agents"),
        (with_line(3, throw=[0, 7]), "line 3: 7 is no outcome"),
        (with_line(3, throw=[0] + [1] * 9), "line 3: .*more outcomes than are due"),
        (with_line(4, action=23), "line 4: Action 23 is illegal"),
        (with_line(4, action="3"), "line 4: .*integer"),
        (with_line(4, player=9), "line 4: player . is to act, not 9"),
        (lambda lines: lines[:2] + lines[3:], "line 3: expected a throw"),
        (lambda lines: [*lines[:4], lines[4][:9]], "line 5: expected one JSON object"),
        (lambda lines: [*lines[:4], "[" * 90_000], "line 5: expected one JSON object"),
        (lambda lines: [*lines[:4], "x" * 200_000], "line 5: .*longer than the limit"),
        (lambda lines: lines[:9], "line 9: the record is cut short"),
        (lambda lines: lines[:-1], "cut short: another game or the closing line"),
        (lambda lines: lines + lines, "goes on after its closing line"),
        (
            lambda lines: [line.replace('"winner": ', '"winner": 1') for line in lines],
            "the moves lead to",
        ),
    ],
)
def test_damage_is_refused_with_its_line(tmp_path, change, message):
    with pytest.raises(ValueError, match=message):
        list(read_record(damaged(tmp_path, change)))


def test_a_record_saved_by_a_windows_editor_reads_the_same(tmp_path):
    source, path = DATA / "gravity_delta_record_v1.jsonl", tmp_path / "saved.jsonl"
    path.write_text(source.read_text() + "\n\n", encoding="utf-8-sig", newline="\r\n")
    assert list(read_record(path)) == list(read_record(source))


def test_recording_never_overwrites_a_file_or_leaves_half_of_one(tmp_path):
    path = tmp_path / "games.jsonl"
    with pytest.raises(AgentError):
        evaluate(lambda *_: 99, "gravity_delta", "random", record=path)
    assert list(tmp_path.iterdir()) == []
    path.write_text("mine")
    with pytest.raises(ValueError, match="exists already"):
        evaluate("random", "gravity_delta", "random", record=path)
    assert path.read_text() == "mine"


def test_one_game_is_read_without_replaying_the_others(tmp_path, monkeypatch):
    path, applied = tmp_path / "games.jsonl", []
    evaluate("random", "gravity_delta", "random", games=40, record=path)
    games, apply = list(read_record(path)), State.apply
    monkeypatch.setattr(State, "apply", lambda *given: applied.append(1) or apply(*given))
    for game in (games[0], games[17], games[-1]):
        applied.clear()
        assert read_game(path, game.number) == game
        assert len(applied) == len(game.moves)
    for number in (0, 41):
        with pytest.raises(ValueError, match=f"has no game {number}: its games are 1 to 40"):
            read_game(path, number)


def test_damage_in_that_game_is_still_refused_with_its_line(tmp_path):
    with pytest.raises(ValueError, match="line 4: Action 23 is illegal"):
        read_game(damaged(tmp_path, with_line(4, action=23)), 1)
