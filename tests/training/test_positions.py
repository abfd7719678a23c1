"""Training on a file of positions: `imitation`, and games that begin from it."""

import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

from gravity_env import InputError, examine, read_positions
from gravity_env.errors import GravityWarning
from gravity_training import Checkpoint, load_agent, load_config, make_vec_env, train
from gravity_training.benchmarking.merging import _file_digests
from gravity_training.run.identity import Identity
from gravity_training.run.starting import new_learner
from tests.training.conftest import tiny
from tests.training.test_runs import stop_at, weights

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "tests" / "data" / "positions_v1.jsonl"


def delta(algorithm, *overrides, file=SAMPLE):
    return tiny(algorithm, f"positions.file={file}", *overrides, name="gravity_delta_3")


def test_imitation_learns_a_files_best_actions_and_its_values(tmp_path):
    config = delta("imitation", "total_timesteps=16384", "evaluation.every=1e6", "batch_size=64")
    agent = load_agent(train(config, tmp_path).folder, config.load_game())
    positions = read_positions(SAMPLE)
    learnt, chance = (examine(one, positions=positions).regret for one in (agent, "random"))
    assert learnt.per_decision < chance.per_decision / 20
    best = np.nanmax(positions.values, axis=1)
    assert agent.values(positions.states) == pytest.approx(1.5 * best - 0.5, abs=0.1)


@pytest.mark.parametrize("algorithm", ["imitation", "maskable_ppo"])
def test_a_run_resumes_exactly_even_if_its_file_is_gone_but_not_if_it_changed(algorithm, tmp_path):
    file = Path(shutil.copy(SAMPLE, tmp_path))
    config = delta(algorithm, file=file)
    train(config, tmp_path / "whole")
    train(config, tmp_path / "parts", progress=stop_at(1024, signal.SIGINT))
    file.write_text(SAMPLE.read_text() + "\n")
    with pytest.raises(InputError, match=r"began with another file .* kept as .*\.jsonl"):
        train(config, tmp_path / "parts", resume=True)
    file.unlink()
    train(config, tmp_path / "parts", resume=True)
    assert weights(tmp_path / "parts") == weights(tmp_path / "whole")


def test_a_fine_tune_keeps_the_normaliser_also_when_it_is_resumed(tmp_path):
    first = train(tiny("maskable_ppo", "normalize=true", name="gravity_delta_3"), tmp_path / "a")
    config = delta("imitation", f"start_from={first.folder}")
    train(config, tmp_path / "whole")
    train(config, tmp_path / "parts", progress=stop_at(1024, signal.SIGINT))
    train(config, tmp_path / "parts", resume=True)
    assert weights(tmp_path / "parts") == weights(tmp_path / "whole")
    before = Checkpoint.load(first.folder / "best.safetensors").preprocessing
    after = Checkpoint.load(tmp_path / "parts" / "final.safetensors").preprocessing
    assert np.array_equal(before.statistics(0), after.statistics(0))


@pytest.mark.parametrize("algorithm", ["maskable_ppo", "dqn", "alphazero"])
def test_a_share_of_an_algorithms_games_begin_from_the_file(algorithm):
    learner = new_learner(delta(algorithm, "positions.share=0.4", "num_envs=256"))
    batch = learner.batch if algorithm == "alphazero" else learner.get_env().unwrapped.env.batch
    starts = set(read_positions(SAMPLE).states)
    assert np.mean([state in starts for state in batch.states]) == pytest.approx(0.4, abs=0.1)


def test_td_begins_games_from_the_file_even_if_all_are_won_at_once(tmp_path):
    position = {"spaces": [29, 3, 5], "heights": [0] * 3, "green": [5, 5, 6], "yellow": [1, 1, 2]}
    line = {"position": position | {"starter": 0, "mover": 0}}
    line["values"] = {4 * green + yellow: 1 for green in range(3) for yellow in range(3)}
    header = json.loads(SAMPLE.read_text().splitlines()[0]) | {"positions": 1}
    (tmp_path / "won").write_text(f"{json.dumps(header)}\n{json.dumps(line)}")
    win_rates = []
    for share in (0, 1):
        learner = new_learner(delta("td", f"positions.share={share}", file=tmp_path / "won"))
        win_rates.append(learner.advance()[1])
    assert win_rates[1] >= win_rates[0] + 4  # each of the four shards begins with a win


def begins_from_its_trial(trial):
    env = make_vec_env(trial.game, 8, trial.seed, starts=trial.starts)
    env.reset()
    assert set(env.env.batch.states) <= set(read_positions(SAMPLE).states)
    yield 2048, "greedy"


def test_a_generator_is_given_the_starts(tmp_path):
    settings = [f"algorithm={__name__}:begins_from_its_trial", "total_timesteps=2048"]
    settings += [f"positions={{file: {SAMPLE}, share: 1}}", "evaluation.games=3"]
    with pytest.warns(GravityWarning, match="cannot be resumed"):
        assert train(load_config("gravity_delta_3", settings), tmp_path).finished


def test_a_file_is_found_beside_its_config_and_is_known_by_its_content(tmp_path):
    shutil.copy(SAMPLE, tmp_path / "b.jsonl")
    text = "{version: 2, game: gravity_delta, options: {players: 3}, positions: b.jsonl}"
    (tmp_path / "c.yaml").write_text(text)
    beside = load_config(tmp_path / "c.yaml")
    elsewhere = load_config(tmp_path / "c.yaml", [f"positions.file={SAMPLE}"])
    assert Identity.of(beside).digest() == Identity.of(elsewhere).digest()
    assert _file_digests(beside.resolved()) == _file_digests({"positions": str(SAMPLE)}) != {}
    (tmp_path / "b.jsonl").write_text("other")
    assert Identity.of(beside).digest() != Identity.of(elsewhere).digest()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("positions=null", "imitation needs `positions"),
        ("positions=exam", "an exam is no test of an agent that was trained on it"),
        ("positions.share=0.5", "no use for positions.share"),
        ("positions=absent.jsonl", "positions: There is no file of positions absent.jsonl"),
        ("options.track_length=12", "positions: .*line 1: .* differ in track_length"),
    ],
)
def test_what_could_not_be_learnt_is_refused_and_leaves_no_run(override, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train(delta("imitation", override), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_copy_of_an_exam_gives_a_warning(tmp_path):
    header, *lines = SAMPLE.read_text().splitlines()
    marked = json.dumps(json.loads(header) | {"exam": "gravity_delta_3_v1"})
    (tmp_path / "copy").write_text("\n".join([marked, *lines]))
    with pytest.warns(GravityWarning, match="positions of the exam gravity_delta_3_v1"):
        new_learner(delta("imitation", file=tmp_path / "copy"))
