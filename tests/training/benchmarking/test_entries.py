"""An entry's settings, what `--with` adds, and which stored results still stand for an entry."""

import json
import shutil
import sys

import pytest

from gravity_env import InputError
from gravity_env.errors import GravityWarning
from gravity_env.storage.documents import write_yaml
from gravity_training import benchmark, load_config
from gravity_training.benchmarking.suite import load_suite
from tests.training.benchmarking.test_benchmark import (  # noqa: F401
    OWN,
    ROOT,
    SMALL,
    here,
    only_job,
    suite,
    written,
)

pytestmark = pytest.mark.usefixtures("here")

TASKS = {
    "free": {"game": "miniature"},
    "planes": {"game": "miniature", "observation": "planes", "requires_observation": True},
    "mirror": {"game": "miniature", "opponents": "self"},
}
BASE = {"algorithm": "a2c", "hyperparameters": {"n_steps": 7, "ent_coef": 0.1}}
SHIPPED = ROOT / "checkpoints" / "gaining_gravity"
SETS = {"game": "gaining_gravity", "options": {"sets_to_win": 1}}


def configs_with(config, tmp_path, *overrides):
    """By task, the config that `--with` makes of a file."""
    write_yaml(config, tmp_path / "mine.yaml")
    path = written(tmp_path, suite(["ppo"], tasks=TASKS, seeds=1))
    loaded, _ = load_suite(path, overrides, str(tmp_path / "mine.yaml"))
    return {key.task: job.config for key, job in loaded.jobs().items()}


def ran(path, out, *overrides, **how):
    """The report, and how many runs had to be done for it."""
    told = []
    report = benchmark(path, out, overrides, progress=lambda text, *_: told.append(text), **how)
    return report, next(int(text.split()[0]) for text in told if text.endswith("runs to do"))


@pytest.mark.parametrize("base", [BASE, {"algorithm": "a2c", "n_steps": 7, "ent_coef": 0.1}])
@pytest.mark.parametrize("override", ["entry.hyperparameters.ent_coef=0.7", "entry.ent_coef=0.7"])
def test_an_override_keeps_the_files_other_hyperparameters(base, override, tmp_path):
    settings = configs_with(base, tmp_path, override)["free"].hyperparameters
    assert (settings.n_steps, settings.ent_coef.start) == (7, 0.7)


def test_an_entry_in_a_suite_is_merged_with_its_file_key_by_key(tmp_path):
    write_yaml(BASE | {"network": {"trunk": [5], "head": [6]}}, tmp_path / "base.yaml")
    changes = {"hyperparameters": {"ent_coef": 0.7}, "network": {"head": [9]}}
    config = only_job({"config": str(tmp_path / "base.yaml"), **changes}).config
    assert (config.hyperparameters.n_steps, config.hyperparameters.ent_coef.start) == (7, 0.7)
    assert (config.network.trunk, config.network.head) == ((5,), (9,))


def test_the_task_gives_the_game_and_the_opponents_whatever_the_file_says(tmp_path):
    stages = [{"after": 0.1, "opponents": "greedy"}]
    theirs = {"game": "gravity_delta", "opponents": "lookahead", "curriculum": stages, "seed": 9}
    with pytest.warns(GravityWarning, match="curriculum of .* is not used"):
        config = configs_with(BASE | theirs, tmp_path)["mirror"]
    assert [stage.opponents for stage in config.stages()] == [{"self": 1}]
    assert (config.load_game().name, config.seed) == ("gaining_gravity", 0)
    with pytest.raises(InputError, match="takes no `opponents`"):
        configs_with(BASE, tmp_path, "entry.opponents=lookahead")


def test_a_files_observation_is_kept_where_the_task_allows_it(tmp_path):
    see = "tests.training.own.mine:see"
    configs = configs_with(BASE | {"observation": see}, tmp_path)
    assert [config.observation for config in configs.values()] == [see, "planes", see]
    assert list(configs_with(BASE, tmp_path, "entry.observation=board")) == ["free", "mirror"]


def test_a_tuned_config_that_spells_out_its_usual_network_runs_from_planes_too(tmp_path):
    configs = configs_with(load_config("quickstart").resolved(), tmp_path)
    assert [config.network.kind for config in configs.values()][:2] == ["shared_head", "landing"]


@pytest.mark.parametrize("name", ["FirstLegal", "first_legal", "first_legal_with_keywords"])
def test_an_agent_of_the_users_is_entered_as_an_agent(name, tmp_path):
    path = written(tmp_path, suite({"listed": OWN + name}, seeds=1))
    benchmark(path, tmp_path / "out")
    report = benchmark(path, tmp_path / "out", entry=OWN + name)
    assert (report.kinds, report.failures) == ({"listed": "fixed", OWN + name: "fixed"}, {})


def test_a_folder_keeps_each_entry_that_was_added_until_it_is_stale_or_removed(tmp_path):
    path, out = written(tmp_path, suite({"bot": {"agent": "greedy"}}, seeds=1)), tmp_path / "out"
    benchmark(path, out)
    benchmark(path, out, entry="random")
    report, done = ran(path, out, entry="lookahead")
    assert (set(report.kinds), done) == ({"bot", "random", "lookahead"}, 1)
    stored = json.loads((out / "report" / "results.json").read_text())
    assert {run["algorithm"] for run in stored["runs"]} == set(report.kinds)

    shutil.rmtree(out / "runs" / "miniature" / "random")
    renamed = "algorithms={scripted: {agent: greedy}}"
    assert set(benchmark(path, out, [renamed]).kinds) == {"scripted", "lookahead"}
    assert set(benchmark(path, out, ["budget.steps=50"]).kinds) == {"bot"}


def test_two_files_of_one_name_are_two_entries(tmp_path):
    path = written(tmp_path, suite(["ppo"], seeds=1))
    for name in ("a", "b", "a"):
        (tmp_path / name).mkdir(exist_ok=True)
        write_yaml({"algorithm": OWN + "scripted"}, tmp_path / name / "best.yaml")
        report = benchmark(path, tmp_path / "out", entry=str(tmp_path / name / "best.yaml"))
    assert (set(report.kinds), report.suite.only) == ({"best", "best (2)"}, "best")


@pytest.mark.parametrize("key", ["agent", "start_from"])
def test_results_are_stale_once_a_file_is_replaced_and_not_when_it_is_moved(key, run, tmp_path):
    file = shutil.copy(run / "final.safetensors", tmp_path / "mine.safetensors")
    config = load_config(run).resolved()
    learner = {name: config[name] for name in ("algorithm", "observation", "network")} | SMALL
    entry = {key: str(file)} | (learner if key == "start_from" else {})
    path = written(tmp_path, suite({"mine": entry}, tasks=[SETS], seeds=1))
    benchmark(path, tmp_path / "old")

    moved = f"algorithms.mine.{key}={shutil.copy(file, tmp_path / 'moved.safetensors')}"
    assert ran(path, tmp_path / "new", moved, merge=[tmp_path / "old"])[1] == 0
    shutil.copy(min(run.glob("snapshots/*")), file)
    with pytest.raises(InputError, match=f"stale: they had {key}: 'SHA-256"):
        benchmark(path, tmp_path / "new", merge=[tmp_path / "old"])
    assert ran(path, tmp_path / "old")[1] == 1


def test_a_scale_is_measured_again_once_the_file_of_its_reference_is_replaced(run, tmp_path):
    file = shutil.copy(run / "final.safetensors", tmp_path / "ceiling.safetensors")
    tasks = {"sets": SETS | {"reference": str(file)}}
    path = written(tmp_path, suite({"bot": {"agent": "greedy"}}, tasks=tasks, seeds=1))
    shutil.copy(SHIPPED / "maskable_ppo.safetensors", file)
    assert benchmark(path, tmp_path / "old").scales["sets"].ceiling > 0.6
    shutil.copy(run / "final.safetensors", file)
    scales = benchmark(path, tmp_path / "new", merge=[tmp_path / "old"]).scales
    assert all(scale.ceiling < 0.6 for scale in scales.values())


def test_an_edit_to_a_module_that_an_entry_imports_runs_it_again(tmp_path, monkeypatch):
    def write_helper(bot):
        (tmp_path / "its_helper.py").write_text(f"BOT = {bot!r}")
        for name in ("its_entry", "its_helper"):  # as a new process would find them
            monkeypatch.delitem(sys.modules, name, raising=False)

    monkeypatch.syspath_prepend(tmp_path)
    source = "from its_helper import BOT\ndef learn(trial):\n    yield 100, BOT"
    (tmp_path / "its_entry.py").write_text(source)
    path, out = written(tmp_path, suite({"a": "its_entry:learn"}, seeds=1)), tmp_path / "out"
    write_helper("random")
    weak = benchmark(path, out).runs[0]["score"]
    write_helper("optimal")
    for how in ({}, {"entry": "greedy"}):
        with pytest.raises(InputError, match="other code in the module its_helper"):
            benchmark(path, tmp_path / "new", merge=[out], **how)
    assert benchmark(path, out).runs[0]["score"] > weak + 0.2


def test_spelling_out_a_default_is_the_same_run(tmp_path):
    path, out = written(tmp_path, suite({"a2c": SMALL}, seeds=1)), tmp_path / "out"
    benchmark(path, out)
    defaults = ["hyperparameters.gamma=1", "reward_shaping=0", "network.kind=shared_head"]
    spelt = [f"algorithms.a2c.{setting}" for setting in defaults]
    assert ran(path, tmp_path / "new", *spelt, merge=[out])[1] == 0
    assert ran(path, out, *spelt)[1] == 0
    with pytest.raises(InputError, match=r"they had hyperparameters\.gamma: 1, not 0\.5"):
        benchmark(path, tmp_path / "new", ["algorithms.a2c.gamma=0.5"], merge=[out])


def test_a_stored_entry_cannot_make_the_comparison_import_a_module(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "planted.py").write_text("class Callback: ...")
    path, stored = (
        written(tmp_path, suite({"a2c": SMALL}, seeds=1)),
        tmp_path / "a/report/results.json",
    )
    benchmark(path, tmp_path / "a")
    contents = json.loads(stored.read_text())
    contents["entries"]["a2c"]["settings"]["callbacks"] = [{"planted.Callback": {"x": 1}}]
    stored.write_text(json.dumps(contents))
    with pytest.raises(InputError, match="stale: they had callbacks"):
        benchmark(path, tmp_path / "b", merge=[stored])
    assert "planted" not in sys.modules


def test_a_callbacks_keywords_stay_out_of_the_report_and_still_tell_runs_apart(tmp_path):
    def suite_with(number):
        stop = "stable_baselines3.common.callbacks:StopTrainingOnMaxEpisodes"
        entry = SMALL | {"callbacks": [{stop: {"max_episodes": number}}]}
        return written(tmp_path, suite({"a2c": entry}, seeds=1))

    assert not benchmark(suite_with(918273645), tmp_path / "out").failures
    assert not any(b"918273645" in path.read_bytes() for path in tmp_path.glob("out/report/*"))
    assert ran(suite_with(918273645), tmp_path / "new", merge=[tmp_path / "out"])[1] == 0
    with pytest.raises(InputError, match="stale: they had callbacks"):
        benchmark(suite_with(5), tmp_path / "new", merge=[tmp_path / "out"])


def test_trust_reaches_an_opponent_that_scores_the_runs(run, tmp_path):
    task = {"game": "gaining_gravity", "options": {"sets_to_win": 1}}
    task["against"] = str(run / "final.zip")
    path = written(tmp_path, suite({"bot": {"agent": "greedy"}}, tasks={"sets": task}, seeds=1))
    with pytest.raises(InputError, match="trust"):
        benchmark(path, tmp_path / "refused")
    assert benchmark(path, tmp_path / "out", trust=True).failures == {}
