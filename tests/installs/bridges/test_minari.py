"""Against the real library. test_ecosystem.py runs this file in a new environment."""

import json
import resource
import signal
import subprocess
import sys
import time

import minari
import numpy as np
import pytest

import gravity_env
from gravity_env.minari import export_record


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))
    (tmp_path / "datasets").mkdir()
    return tmp_path / "datasets"


def recorded(folder, game="miniature", games=12):
    path = folder / "games.jsonl"
    gravity_env.evaluate("greedy", game, against="random", games=games, record=path)
    return path


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("observation", ["board", "planes"])
def test_an_episode_is_what_one_seat_saw_and_did(game, observation, gravity, tmp_path):
    record = recorded(tmp_path, game)
    assert (
        gravity("export", record, "--minari", "our/own/g-v0", "--observation", observation)[0] == 0
    )
    dataset = minari.load_dataset("our/own/g-v0")
    labels = list(dataset.storage.get_episode_metadata(range(len(dataset))))
    episodes = {(it["game"], it["seat"]): (it, e) for it, e in zip(labels, dataset, strict=True)}
    for played in gravity_env.read_record(record):
        last, moves = played.states[-1], list(zip(played.states, played.moves, strict=False))
        for seat in {state.current_player for state, _ in moves} - {None}:
            label, episode = episodes.pop((played.number, seat))
            states, actions = zip(
                *[(s, a) for s, a in moves if s.current_player == seat], strict=True
            )
            before = [0] * (len(actions) - 1)
            assert label["agent"] == played.agents[seat].name
            assert episode.actions.tolist() == list(actions)
            assert episode.rewards.tolist() == pytest.approx([*before, last.returns[seat]])
            assert episode.terminations.tolist() == [*before, last.is_terminal]
            assert episode.truncations.tolist() == [*before, last.is_truncated]
            seen = zip(
                (*states, last), episode.observations, episode.infos["action_mask"], strict=True
            )
            for state, shown, mask in seen:
                np.testing.assert_array_equal(shown, state.observe(seat, observation))
                assert mask.nonzero()[0].tolist() == state.legal_actions()
    assert not episodes
    assert list(minari.list_local_datasets()) == ["our/own/g-v0"]
    env = dataset.recover_environment()
    assert env.unwrapped.game == game
    assert env.observation_space == dataset.observation_space


def test_one_agents_seats_can_be_kept(tmp_path):
    dataset = export_record(recorded(tmp_path), "greedy-v0", agents=["greedy"])
    labels = dataset.storage.get_episode_metadata(range(len(dataset)))
    assert [label["agent"] for label in labels] == ["greedy"] * 12


def test_a_game_that_was_saved_midway_is_truncated(tmp_path):
    record = recorded(tmp_path)
    lines = [*record.read_text().splitlines()[:4], '{"unfinished": true}', '{"games": 1}']
    record.write_text("\n".join(lines))
    (episode,) = export_record(record, "saved-v0")
    assert episode.actions.tolist() == [json.loads(lines[3])["action"]]
    assert (episode.terminations.tolist(), episode.truncations.tolist()) == ([False], [True])


def test_only_force_replaces_a_dataset_and_bad_input_changes_nothing(gravity, tmp_path, datasets):
    record = recorded(tmp_path)
    lines = record.read_text().splitlines()
    (tmp_path / "cut.jsonl").write_text("\n".join(lines[:-3]))
    (tmp_path / "empty.jsonl").write_text(f'{lines[0]}\n{{"games": 0}}')
    export_record(record, "old-v0/games-v0")
    before = contents(datasets)
    for arguments, message in [
        ("games.jsonl --minari old-v0/games-v0", "pass --force"),
        ("games.jsonl --minari old-v0 --force", "is no Minari dataset"),
        ("cut.jsonl --minari old-v0/games-v0 --force", "cut short"),
        ("cut.jsonl --minari new/games-v0", "cut short"),
        ("empty.jsonl --minari games-v0", "holds no games"),
        ("missing.jsonl --minari games-v0", "No such file"),
        ("games.jsonl --minari games", "NAME-vN"),
        ("games.jsonl --minari ../games-v0", "NAME-vN"),
        ("games.jsonl --minari games-v0 --agent gredy", "Did you mean 'greedy'"),
        ("games.jsonl --minari games-v0 --observation plains", "Unknown observation"),
    ]:
        status, _, error = gravity("export", *arguments.split())
        assert status != 0
        assert message in error
        assert contents(datasets) == before
    again = ("--minari", "old-v0/games-v0", "--agent", "random", "--force")
    assert "Episodes: 12." in gravity("export", record, *again)[1]
    assert contents(datasets).keys() == before.keys()


def start_export(record, **settings):
    command = [sys.executable, "-m", "gravity_cli", "export", record, "--minari", "games-v0"]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **settings)


def test_a_terminated_export_leaves_nothing(tmp_path, datasets):
    with start_export(recorded(tmp_path, games=2000)) as process:
        while process.poll() is None and not list(datasets.glob(".*/new/data/*.hdf5")):
            time.sleep(0.02)
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert not contents(datasets)


def test_a_full_disk_is_reported_and_leaves_nothing(tmp_path, datasets):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    with start_export(recorded(tmp_path, games=40), preexec_fn=limit) as process:
        error = process.communicate()[1]
    assert (process.returncode, error) == (1, f"Error: {datasets / 'games-v0'}: File too large.\n")
    assert not contents(datasets)
