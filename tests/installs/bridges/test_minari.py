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


@pytest.mark.parametrize(
    ("against", "agents", "expected"),
    [
        ("random", [], ["random"]),
        ("random", ["random"], ["greedy"]),
        ("lookahead:depth=1", [], ["lookahead:depth=1"]),
    ],
)
def test_the_recovered_environment_plays_the_records_opponent(against, agents, expected, tmp_path):
    gravity_env.evaluate("greedy", "miniature", against, games=4, record=tmp_path / "games.jsonl")
    env = export_record(tmp_path / "games.jsonl", "games-v0", agents=agents).recover_environment()
    assert [agent.name for agent in env.unwrapped.opponents] == expected


def test_several_opponents_are_recovered_as_a_pool(tmp_path):
    record = tmp_path / "games.jsonl"
    gravity_env.evaluate("expert", "miniature", ["random", "greedy"], games=4, record=record)
    (pool,) = export_record(record, "games-v0").recover_environment().unwrapped.opponents
    assert [agent.name for agent in pool.agents] == ["random", "greedy"]
    assert pool.weights == (0.5, 0.5)


@pytest.mark.parametrize("name", ["Ada", "runs/a", "examples.batched_bot:BatchedBot"])
def test_an_opponent_that_cannot_be_made_from_its_name_must_be_given(name, tmp_path):
    record = recorded(tmp_path, games=2)
    record.write_text(record.read_text().replace('"random"', f'"{name}"'))
    dataset = export_record(record, "games-v0")
    with pytest.raises(gravity_env.InputError, match="No opponent is named"):
        dataset.recover_environment()
    assert dataset.recover_environment(opponents="expert").unwrapped.opponents[0].name == "expert"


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
        ("games.jsonl --minari old-v0/games-v0/inner-v0", "inside the dataset old-v0/games-v0"),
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


def test_force_does_not_delete_a_dataset_that_lies_inside_the_one_it_replaces(tmp_path, datasets):
    record = recorded(tmp_path, games=2)
    export_record(record, "outer-v0")
    export_record(record, "inner-v0")
    (datasets / "inner-v0").rename(datasets / "outer-v0/inner-v0")
    before = contents(datasets)
    with pytest.raises(gravity_env.InputError, match=r"would delete the dataset .*inner-v0"):
        export_record(record, "outer-v0", force=True)
    assert contents(datasets) == before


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


def test_the_next_export_removes_the_draft_of_a_killed_one_but_not_of_a_running_one(
    tmp_path, datasets
):
    (tmp_path / "small").mkdir()
    small = recorded(tmp_path / "small", games=2)
    with start_export(recorded(tmp_path, games=2000)) as process:
        while process.poll() is None and not list(datasets.glob(".*/new/data/*.hdf5")):
            time.sleep(0.02)
        process.send_signal(signal.SIGSTOP)
        try:
            export_record(small, "first-v0")
        finally:
            process.kill()
    assert list(datasets.glob(".*/new/data/*.hdf5"))
    export_record(small, "second-v0")
    assert sorted(path.name for path in datasets.iterdir()) == ["first-v0", "second-v0"]


def test_a_dataset_that_a_killed_export_had_moved_aside_is_put_back(tmp_path, datasets):
    record = recorded(tmp_path, games=2)
    export_record(record, "our/games-v0")
    before = contents(datasets / "our")
    (draft := datasets / ".our.games-v0.gravity-1.draft").mkdir()
    (datasets / "our/games-v0").rename(draft / "old")
    export_record(record, "other-v0")
    assert contents(datasets / "our") == before
    assert not draft.exists()


def test_a_full_disk_is_reported_and_leaves_nothing(tmp_path, datasets):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    with start_export(recorded(tmp_path, games=40), preexec_fn=limit) as process:
        error = process.communicate()[1]
    assert (process.returncode, error) == (1, f"Error: {datasets / 'games-v0'}: File too large.\n")
    assert not contents(datasets)
