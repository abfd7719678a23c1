import csv
import errno
import multiprocessing
import os
import shutil
import signal
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.torch_layers import FlattenExtractor
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from gravity_training import load_config, train
from gravity_training.checkpoint import Checkpoint
from gravity_training.run import loop
from gravity_training.run.loop import TrainingError
from gravity_training.run.starting import new_learner
from tests.training.conftest import tiny

LEAGUE = ["opponents=[self, greedy]", "league={size: 2, snapshot_every: 512}"]


def weights(folder, name="final"):
    loaded = Checkpoint.load(folder / f"{name}.safetensors").weights
    return {key: array.tobytes() for key, array in loaded.items()}


def logged(folder):
    with (folder / "progress.csv").open() as file:
        return [row | {"seconds": None} for row in csv.DictReader(file)]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def stop_at(timesteps, number):
    return lambda status: status.timesteps == timesteps and os.kill(os.getpid(), number)


def test_a_run_folder_holds_its_config_its_agents_and_both_logs(run):
    assert load_config(run).resolved() == tiny().resolved()
    rows = logged(run)
    assert [row["timesteps"] for row in rows] == ["512", "1024", "1536", "2048"]
    scores = {int(row["timesteps"]): float(row["evaluation_win_rate"]) for row in rows[1::2]}
    best = max(reversed(scores), key=scores.get)
    assert weights(run, "best") == weights(run, f"snapshots/{best:012d}")
    events = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("value_loss")
    assert [e.value for e in events] == pytest.approx(
        [float(r["value_loss"]) for r in rows], rel=1e-5
    )


def test_the_seed_decides_the_weights(run, tmp_path):
    train(tiny(), tmp_path / "same")
    train(tiny("maskable_ppo", "seed=1"), tmp_path / "other")
    assert weights(tmp_path / "same") == weights(run) != weights(tmp_path / "other")


def test_runs_with_neighbouring_seeds_share_no_dice():
    keys = []
    for config in (tiny("ppo", "seed=0"), tiny("ppo", "seed=1")):
        env = new_learner(config).get_env()
        env.reset()
        keys += env.env.batch.dice_keys.tolist()
    assert len(set(keys)) == 128


@pytest.mark.parametrize(
    ("algorithm", "number"),
    [
        ("maskable_ppo", signal.SIGINT),
        ("ppo", signal.SIGTERM),
        ("a2c", signal.SIGTERM),
        ("dqn", signal.SIGINT),
        ("td", signal.SIGTERM),
    ],
)
def test_a_stopped_run_resumes_to_the_very_same_weights_and_logs(algorithm, number, tmp_path):
    config, whole, parts = (
        tiny(algorithm, *LEAGUE, name="gravity_delta_3"),
        tmp_path / "a",
        tmp_path / "b",
    )
    train(config, whole)
    for resume, timesteps in enumerate((512, 1536)):
        stopped = train(config, parts, bool(resume), stop_at(timesteps, number))
        assert (stopped.timesteps, stopped.finished) == (timesteps, False)
    assert train(config, parts, resume=True).finished
    assert weights(parts) == weights(whole)
    assert weights(parts, "best") == weights(whole, "best")
    assert logged(parts) == logged(whole)


def train_until_killed(config, folder, resume, name, count):
    """SIGKILL, just before the draft of a file with this name takes its place for the nth time."""
    loop.LEAST_SECONDS_BETWEEN_SAVES = 0  # no fixture reaches this process
    replace, seen = Path.replace, []

    def replace_or_die(draft, path):
        seen.extend([path] * Path(path).match(name))
        if len(seen) == count:
            os.kill(os.getpid(), signal.SIGKILL)
        return replace(draft, path)

    Path.replace = replace_or_die
    train(config, folder, resume)


def test_a_run_killed_at_several_moments_always_resumes(tmp_path):
    config, folder = tiny("maskable_ppo", *LEAGUE, "total_timesteps=12288"), tmp_path / "killed"
    train(config, tmp_path / "whole")
    context = multiprocessing.get_context("forkserver")  # so that torch is imported only once
    context.set_forkserver_preload(["gravity_training.run.loop", "torch._dynamo"])
    moments = [
        ("resume.*", 1),
        ("resume.*", 2),
        ("snapshots/*", 3),
        ("resume.*", 4),
        ("final.*", 2),
    ]
    for attempt, moment in enumerate(moments):
        settings = folder if attempt else tmp_path / "whole"
        arguments = (settings, folder, attempt > 0, *moment)
        (process := context.Process(target=train_until_killed, args=arguments)).start()
        process.join()
        assert process.exitcode == -signal.SIGKILL
    train(config, folder, resume=True)
    assert weights(folder) == weights(tmp_path / "whole")
    assert logged(folder) == logged(tmp_path / "whole")
    assert not list(folder.rglob("*draft*"))


def test_a_finished_run_can_be_made_longer_but_not_changed(run, tmp_path):
    folder = Path(shutil.copytree(run, tmp_path / "run"))
    with pytest.raises(ValueError, match="has seed: 0, not 1"):
        train(tiny("maskable_ppo", "seed=1"), folder, resume=True)
    assert (
        train(tiny("maskable_ppo", "total_timesteps=2560"), folder, resume=True).timesteps == 2560
    )
    assert logged(folder)[:4] == logged(run)


def test_a_run_starts_from_a_checkpoints_weights(run, tmp_path):
    still = [
        "hyperparameters.learning_rate=1e-30",
        "seed=5",
        f"start_from={run / 'final.safetensors'}",
    ]
    train(tiny("a2c", *still), tmp_path)
    assert weights(tmp_path)["out.weight"] == weights(run)["out.weight"]


def test_a_nan_loss_stops_the_run_and_leaves_the_last_good_checkpoint(tmp_path, monkeypatch):
    def poison(status):
        if status.timesteps == 1024:
            saved.update(contents(tmp_path))
            spoil = lambda buffer, *_: buffer.advantages.fill(torch.nan)  # noqa: E731
            monkeypatch.setattr(RolloutBuffer, "compute_returns_and_advantage", spoil)

    saved = {}
    with pytest.raises(TrainingError, match=r"NaN.*up to step 1,024 are intact"):
        train(tiny(), tmp_path, progress=poison)
    assert contents(tmp_path) == saved


def test_a_full_disk_stops_the_run_which_resumes_once_there_is_room(run, tmp_path, monkeypatch):
    def write_half(path, data):
        with path.open("wb") as file:
            file.write(data[: len(data) // 2])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def fill_disk(status):
        if status.timesteps == 1536:
            monkeypatch.setattr(Path, "write_bytes", write_half)

    with pytest.raises(TrainingError, match=r"No space left on device.*step 1,024 are intact"):
        train(tiny(), tmp_path, progress=fill_disk)
    assert weights(tmp_path, "best") == weights(run, "snapshots/000000001024")
    monkeypatch.undo()
    train(tiny(), tmp_path, resume=True)
    assert weights(tmp_path) == weights(run)


def test_two_processes_cannot_train_in_one_folder(tmp_path):
    with pytest.raises(ValueError, match="Another process"):
        train(tiny(), tmp_path, progress=lambda _: train(tiny(), tmp_path, resume=True))


def test_a_run_that_fails_past_unsaved_evaluations_resumes_to_the_same_files(tmp_path, monkeypatch):
    def fail(status):
        if status.timesteps == 1536:
            raise MemoryError

    monkeypatch.setattr("gravity_training.run.loop.LEAST_SECONDS_BETWEEN_SAVES", 1000)
    config = tiny("maskable_ppo", "evaluation.every=512")
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    train(config, whole)
    with pytest.raises(TrainingError, match="up to step 512 are intact"):
        train(config, parts, progress=fail)
    train(config, parts, resume=True)
    for name in ("final", "best"):
        assert weights(parts, name) == weights(whole, name)
    assert logged(parts) == logged(whole)


def test_resuming_where_there_is_no_run_begins_one(run, tmp_path):
    assert train(tiny(), tmp_path / "new", resume=True).finished
    assert weights(tmp_path / "new") == weights(run)


def test_a_folder_that_holds_a_run_is_left_alone(run):
    before = contents(run)
    with pytest.raises(ValueError, match=r"already holds a run.*--resume"):
        train(tiny(), run)
    assert contents(run) == before


@pytest.mark.parametrize(
    ("algorithm", "override", "message"),
    [
        ("ppo", "opponents=gredy", "Did you mean 'greedy'"),
        ("ppo", "evaluation.against=nobody", "Unknown agent 'nobody'"),
        ("ppo", "device=gpu", "Choose cpu, cuda"),
        ("ppo", "device=cuda:99", "finds no device"),
        ("ppo", "start_from=greedy", "no checkpoint"),
        ("ppo", "start_from=model.zip", r"takes a \.safetensors file.*no SB3 \.zip"),
        ("dqn", "total_timesteps=256", "learning_starts, 256, must be below total_timesteps, 256"),
        ("ppo", "hyperparameters.batch_size=511", "minibatch of one"),
        ("ppo", "num_envs=1000000", "limit is 8 GB"),
        ("td", "reward_shaping=1", "one model of its opponents"),
        ("td", "opponents=maskable_ppo", "'maskable_ppo' cannot enter"),
        ("td", "network.trunk=[1024]", "at most 512 units"),
    ],
)
def test_bad_settings_are_found_before_anything_is_written(algorithm, override, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        train(tiny(algorithm, override), tmp_path / "run")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGHUP], ids=lambda one: one.name)
def test_a_schedulers_signal_saves_and_the_same_command_goes_on(number, run, tmp_path, capfd):
    def signal_twice(status):
        for _ in range(2):
            stop_at(512, number)(status)

    before = signal.signal(number, signal.SIG_DFL)
    try:
        assert train(tiny(), tmp_path, resume=True, progress=signal_twice).timesteps == 512
    finally:
        assert signal.signal(number, before) is signal.SIG_DFL
    assert capfd.readouterr().err.count("Finishing this update, then saving") == 1
    assert train(tiny(), tmp_path, resume=True).finished
    assert weights(tmp_path) == weights(run)


def test_a_hang_up_that_is_ignored_stays_ignored(tmp_path):
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        assert train(tiny(), tmp_path, progress=stop_at(512, signal.SIGHUP)).finished
    finally:
        signal.signal(signal.SIGHUP, before)


def test_ctrl_c_says_how_to_stop_at_once(tmp_path, capfd):
    train(tiny(), tmp_path, progress=stop_at(512, signal.SIGINT))
    assert "Press Ctrl-C again" in capfd.readouterr().err


def test_self_play_that_could_never_meet_its_trained_self_is_refused(tmp_path):
    with pytest.raises(ValueError, match="snapshot_every, 2,048, is not below total_timesteps"):
        train(tiny("a2c", "opponents=self", "league.snapshot_every=2048"), tmp_path)


class Tracker(BaseCallback):
    def __init__(self, token, until=10**9):
        super().__init__()
        self.until = until

    def _on_step(self):
        return self.num_timesteps < self.until


def test_a_callbacks_keywords_are_in_no_file_that_is_made_to_be_shared(tmp_path):
    train(tiny("a2c", "callbacks={'tests.training.test_runs:Tracker': {token: s3cret}}"), tmp_path)
    holders = {path.name for path, content in contents(tmp_path).items() if b"s3cret" in content}
    assert holders == {"config.yaml", "resume.safetensors"}
    assert b"s3cret" not in zipfile.ZipFile(tmp_path / "final.zip").read("data")


def test_a_run_that_a_callback_has_ended_stays_ended(tmp_path):
    ending = "callbacks={'tests.training.test_runs:Tracker': {token: '', until: 1024}}"
    for _ in range(2):
        status = train(tiny("a2c", ending), tmp_path, resume=True)
        assert (status.timesteps, status.finished) == (1024, True)


@pytest.mark.parametrize(
    "allocate",
    [lambda: np.empty(2**60, np.uint8), lambda: torch.empty(2**60, dtype=torch.uint8)],
    ids=["NumPy", "torch"],
)
def test_running_out_of_memory_names_the_settings_to_lower(allocate, tmp_path, monkeypatch):
    config = tiny("alphazero", "game=miniature", "options={}")
    monkeypatch.setattr(type(new_learner(config)), "advance", lambda _: allocate())
    with pytest.raises(TrainingError, match=r"^[^\n]*out of memory.*num_envs.*simulations[^\n]*$"):
        train(config, tmp_path)


class Projecting(torch.nn.Module):
    def __init__(self, spec, registered):
        super().__init__()
        projection = torch.randn(spec.observation_shape[0], 8)
        if registered:
            self.register_buffer("projection", projection)
        else:
            self.projection = projection
        self.out = torch.nn.Linear(8, spec.num_actions + 1)

    def forward(self, observation, action_mask):
        out = self.out(observation @ self.projection)
        return out[:, 1:], out[:, 0]


class RandomFeatures(FlattenExtractor):
    def __init__(self, space):
        super().__init__(space)
        self.noise = torch.randn(self.features_dim)

    def forward(self, observations):
        return super().forward(observations) + self.noise


@pytest.mark.parametrize(
    "network",
    [
        "{kind: 'HERE:Projecting', parameters: {registered: false}}",
        "{kind: MlpPolicy, parameters: {features_extractor_class: 'HERE:RandomFeatures'}}",
    ],
)
def test_a_network_that_its_weights_do_not_rebuild_is_refused(network, tmp_path):
    with pytest.raises(ValueError, match=r"use self\.register_buffer"):
        train(tiny("a2c", f"network={network.replace('HERE', __name__)}"), tmp_path / "a")
    assert not (tmp_path / "a" / "config.yaml").exists()
    sound = f"network={{kind: '{__name__}:Projecting', parameters: {{registered: true}}}}"
    assert train(tiny("a2c", sound, "total_timesteps=1"), tmp_path / "b").finished
