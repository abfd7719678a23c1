"""A baseline with one change, and sweeps over suites and over plain configs."""

import json

import pytest

from gravity_env import InputError
from gravity_env.storage.documents import write_yaml
from gravity_training import benchmark, load_config, train
from gravity_training.benchmarking import tables, wording
from gravity_training.benchmarking.suite import load_suite
from gravity_training.benchmarking.sweep_figures import sweep_figures
from gravity_training.checkpoint import Checkpoint
from tests.training.benchmarking.test_benchmark import (  # noqa: F401
    OWN,
    ROOT,
    SMALL,
    here,
    suite,
    table,
    written,
)
from tests.training.benchmarking.test_entries import TASKS, ran

pytestmark = pytest.mark.usefixtures("here")

MAGNET = "examples.magnet_ppo:Magnet"
SCRIPTED = OWN + "scripted"
BOTS = "parameters.bot=[random, greedy, optimal]"


def configs_of(name, *overrides, **how):
    """By entry and task, the resolved config of each run that a command would make."""
    loaded, path = load_suite(name, ["seeds=1", *overrides], **how)
    jobs = loaded.jobs(path.parent)
    return {(key.algorithm, key.task): job.config.resolved() for key, job in jobs.items()}


def test_a_subclass_of_a_baseline_differs_from_it_in_the_algorithm_alone():
    baseline = configs_of("challenge", "only=maskable_ppo")
    changes = [f"entry.algorithm={MAGNET}", "entry.name=Magnet"]
    magnet = configs_of("challenge", *changes, entry="maskable_ppo")
    assert list(magnet.values()) == [one | {"algorithm": MAGNET} for one in baseline.values()]


@pytest.mark.parametrize(
    ("baseline", "algorithm", "same", "dropped"),
    [
        ("ppo", "stable_baselines3:PPO", ["learning_rate", "n_steps", "batch_size"], []),
        ("ppo", "stable_baselines3:A2C", ["learning_rate", "gae_lambda"], ["batch_size"]),
        ("dqn", "stable_baselines3:DQN", ["gamma", "buffer_size"], ["n_steps", "exploration"]),
    ],
)
def test_any_other_class_has_the_baselines_networks_and_settings_too(
    baseline, algorithm, same, dropped, tmp_path
):
    entry = {"version": 2, "hyperparameters": {"batch_size": 64}}
    path = written(tmp_path, suite({baseline: entry}, tasks=TASKS))
    before = configs_of(path).values()
    after = configs_of(path, f"entry.algorithm={algorithm}", entry=baseline).values()
    for old, new in zip(before, after, strict=True):
        assert (new["network"], new["num_envs"]) == (old["network"], 512)
        assert all(new["hyperparameters"][key] == old["hyperparameters"][key] for key in same)
        assert not new["hyperparameters"].keys() & set(dropped)


def test_the_report_says_that_a_class_in_the_place_of_ppo_has_the_mask(tmp_path):
    path = written(tmp_path, suite({"ppo": SMALL}, seeds=1))
    report = benchmark(
        path, tmp_path / "out", ["entry.algorithm=stable_baselines3:PPO"], entry="ppo"
    )
    assert not report.failures
    assert [change[:3] for change in report.changes_of("ppo (yours)")] == [
        ("algorithm", "ppo", "stable_baselines3:PPO"),
        ("masks_in_training", False, True),
    ]


@pytest.mark.parametrize("key", ["ent_coef", "hyperparameters.ent_coef"])
@pytest.mark.parametrize("base", [{"ent_coef": 0.1}, {"hyperparameters": {"ent_coef": 0.1}}])
def test_a_change_replaces_a_baselines_setting_however_either_is_spelt(key, base, tmp_path):
    path = written(tmp_path, suite({"a2c": base | {"network": "mlp"}}))
    (config,) = configs_of(path, f"entry.{key}=0.7", "entry.network.head=[9]", entry="a2c").values()
    assert config["hyperparameters"]["ent_coef"] == 0.7
    assert (config["network"]["kind"], config["network"]["head"]) == ("mlp", [9])


def test_the_report_says_what_differs_and_still_does_once_the_code_is_gone(tmp_path):
    tasks = {name: TASKS[name] for name in ("free", "planes")}
    data = suite({"maskable_ppo": SMALL, "bot": {"agent": "greedy"}}, tasks=tasks, seeds=1)
    path, out = written(tmp_path, data), tmp_path / "out"
    changes = [f"entry.algorithm={MAGNET}", "entry.name=Magnet", "entry.network.head=[32, 32]"]
    report = benchmark(path, out, changes, entry="maskable_ppo")
    assert not report.failures
    expected = [
        ("algorithm", "maskable_ppo", MAGNET, ["free", "planes"]),
        ("hyperparameters.kl_coef", None, 0.1, ["free", "planes"]),
        ("network.head", [64, 32], [32, 32], ["planes"]),
    ]
    assert report.changes_of("Magnet") == expected
    assert len(table(out, "changes")) == 5
    page = (out / "report" / "index.html").read_text()
    assert "The baseline maskable_ppo has no runs here" in page
    assert "From planes: landing (trunk [64], head [32, 32])" in page
    assert "kl_coef 0.1" in page

    stored = out / "report" / "results.json"
    stored.write_text(stored.read_text().replace(f'"algorithm": "{MAGNET}"', '"algorithm": "no:M"'))
    report = benchmark(path, out, ["only=bot"])
    assert report.changes_of("Magnet")[1:] == expected[1:]


def test_a_sweep_has_an_entry_and_a_column_for_each_value_and_repeats_nothing(tmp_path):
    path = written(tmp_path, suite({"a": SCRIPTED, "bot": {"agent": "lookahead"}}))
    out = tmp_path / "out"
    report, done = ran(path, out, sweep=[BOTS, "parameters.nap=[0, 0.001]"])
    assert (len(report.learners), done) == (6, 14)
    rows = table(out, "runs")
    assert {(row["algorithm"], row["parameters.bot"], row["parameters.nap"]) for row in rows} == {
        ("bot", "", ""),
        *(
            (f"a bot={bot} nap={nap}", bot, nap)
            for bot in ("random", "greedy", "optimal")
            for nap in ("0", "0.001")
        ),
    }
    scores = {row["parameters.bot"]: float(row["score"]) for row in rows}
    assert scores["random"] + 0.1 < scores["greedy"] < scores["optimal"] - 0.1
    assert wording.verdict(report)[0].startswith("The best entry of your sweep, a bot=optimal")
    assert ran(path, out, sweep=[BOTS, "parameters.nap=[0, 0.001, 0.002]"])[1] == 6
    again, done = ran(out / "suite-as-run.yaml", out)
    assert (len(again.swept), done) == (9, 0)


def test_a_sweep_reuses_the_runs_of_an_entry_that_has_one_of_its_values(tmp_path):
    entry = {"algorithm": SCRIPTED, "parameters": {"bot": "greedy"}}
    path, out = written(tmp_path, suite({"a": entry})), tmp_path / "out"
    benchmark(path, out)
    report, done = ran(path, out, sweep=BOTS)
    assert done == 4
    assert (report.scores("a bot=greedy") == report.scores("a")).all()
    assert len(list(out.glob("runs/miniature/a_bot_greedy/*/progress.csv"))) == 2
    assert ran(path, out, sweep=BOTS, force=True)[1] == 6


def test_a_sweep_replaces_one_over_the_same_keys_and_stays_beside_others(tmp_path):
    path, out = written(tmp_path, suite({"a": SCRIPTED}, seeds=1)), tmp_path / "out"
    benchmark(path, out, sweep=BOTS)
    benchmark(path, out, sweep="parameters.nap=[0]")
    benchmark(path, out, sweep="parameters.bot=[lookahead]")
    report = benchmark(path, out)
    assert set(report.kinds) == {"a", "a nap=0", "a bot=lookahead"}
    assert report.baselines == {"a nap=0": "a", "a bot=lookahead": "a"}


def test_a_sweep_names_the_entries_that_it_takes_out_of_the_report(tmp_path):
    path, out = written(tmp_path, suite({"a": SCRIPTED}, seeds=1)), tmp_path / "out"

    def notices(values):
        told = []
        sweep = f"parameters.bot={values}"
        benchmark(path, out, sweep=sweep, progress=lambda text, *_: told.append(text))
        return [text for text in told if "replaces an earlier one" in text]

    assert notices("[random]") == notices("[random, greedy]") == []
    (notice,) = notices("[greedy]")
    assert "the report loses a bot=random." in notice
    assert ran(path, out, sweep="parameters.bot=[random, greedy]")[1] == 0


def test_a_sweep_of_a_baseline_runs_alone_and_is_plotted_with_intervals_beside_it(tmp_path):
    path = written(tmp_path, suite({"a": SCRIPTED, "b": SCRIPTED}, seeds=3))
    benchmark(path, tmp_path / "first")
    how = {"entry": "a", "sweep": ["parameters.nap=[0.001, 1e-5, 1e-4]", BOTS]}
    report, done = ran(path, tmp_path / "out", f"baselines={tmp_path / 'first'}", **how)
    assert done == 27
    (name, _, by_nap), (_, _, by_bot) = sweep_figures(report, is_narrow=False)
    assert name == "sweep_parameters_nap"
    (panel,) = by_nap.axes
    assert (panel.get_xscale(), list(panel.get_xticks())) == ("log", [1e-5, 1e-4, 1e-3])
    row = report.row_of("a nap=0.001 bot=optimal", report.scopes[0])
    *_, optimal, baseline = panel.get_lines()
    assert tuple(optimal.get_xydata()[-1]) == (0.001, row["iqm"])
    assert list(panel.collections[-1].get_segments()[-1][:, 1]) == [row["low"], row["high"]]
    assert panel.get_ylim()[1] > row["high"]
    assert baseline.get_ydata()[0] == report.row_of("a", report.scopes[0])["iqm"]
    ticks = [label.get_text() for label in by_bot.axes[0].get_xticklabels()]
    assert ticks == ["random", "greedy", "optimal"]
    assert tables.sweep(report).columns == ["nap", "bot", "Win rate"]


def test_a_sweep_of_a_config_trains_what_train_would_and_keeps_its_logs(gravity, tmp_path):
    stages = [{"after": 0.5, "opponents": "lookahead"}]
    config = {"game": "miniature", "algorithm": "a2c", "seed": 3, "curriculum": stages, **SMALL}
    write_yaml(config | {"evaluation": {"games": 20}}, tmp_path / "mine.yaml")
    overrides = ["total_timesteps=512", "gae_lambda=0.5"]
    sweep = ["--sweep", "hyperparameters.ent_coef=[0, 0.1]"]
    status, output, _ = gravity("benchmark", "mine.yaml", *overrides, *sweep, "--json")
    runs = json.loads(output)["runs"]
    assert status == 0
    assert [(row["hyperparameters.ent_coef"], row["seed"]) for row in runs] == [
        (value, seed) for value in (0, 0.1) for seed in range(3, 8)
    ]

    train(load_config("mine.yaml", [*overrides, "ent_coef=0.1"]), tmp_path / "alone")
    without, swept = sorted(tmp_path.glob("runs/benchmark-mine/runs/miniature/*/seed-3-*"))
    expected, same, other = (
        Checkpoint.load(folder / "final.safetensors").weights
        for folder in (tmp_path / "alone", swept, without)
    )
    assert all((same[name] == expected[name]).all() for name in expected)
    assert any((other[name] != expected[name]).any() for name in expected)
    assert (swept / "progress.csv").exists()
    assert any(swept.glob("tensorboard/events.*"))


def test_a_swept_key_of_a_config_takes_its_usual_defaults_along():
    sweep = ["algorithm=[a2c, dqn]", "observation=[features, planes]"]
    for (name, _), config in configs_of("quickstart", sweep=sweep).items():
        expected = load_config("quickstart", name.split()[1:]).resolved()
        assert config == expected


def test_a_swept_algorithm_has_a_column_beside_that_of_the_entrys_name(tmp_path):
    path = written(tmp_path, suite({"a": SCRIPTED}, seeds=1))
    report = benchmark(path, tmp_path / "out", sweep=f"algorithm=[{SCRIPTED}, {OWN}hasty]")
    assert [row["entry.algorithm"] for row in report.runs] == [SCRIPTED, OWN + "hasty"]
    assert report.runs[0]["algorithm"] == f"a algorithm={SCRIPTED}"


def test_long_values_give_names_that_differ_and_a_callbacks_keywords_stay_out(tmp_path):
    stop = "stable_baselines3.common.callbacks:StopTrainingOnMaxEpisodes"
    values = [[{stop: {"max_episodes": number}}] for number in (918273645, 918273646)]
    path = written(tmp_path, suite({"a2c": SMALL}, seeds=1))
    report = benchmark(path, tmp_path / "out", sweep=f"callbacks={json.dumps(values)}")
    assert (len(report.swept), report.failures) == (2, {})
    assert not any(b"91827364" in file.read_bytes() for file in tmp_path.glob("out/report/*"))


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        (["ent_coef"], "a key and a list of its values"),
        (["=[1]"], "a key and a list of its values"),
        (["ent_coef=0,0.1"], "a list of values in brackets"),
        (["ent_coef=[]"], "a list of values in brackets"),
        (["ent_coef=[0,"], "Put the whole sweep in quotes"),
        (["ent_coef=[0.1, 1e-1]"], "lists 0.1 twice"),
        (["ent_coef=[0, .nan]"], "finite numbers"),
        (["ent_coef=[0]", "entry.ent_coef=[1]"], "swept twice"),
        (["hyperparameters.ent_cof=[0, 1]"], "Did you mean 'ent_coef'"),
        (["ent_coef=[0, -1]"], "'a2c ent_coef=-1' on the task .*ent_coef must be at least 0"),
        (["n_epochs=[1, 2]"], "'a2c n_epochs=1' on the task .*Unknown key 'n_epochs'.*add --with"),
        (["seed=[1, 2]"], "Choose them with seeds="),
        (["total_timesteps=[10, 20]"], "the same budget"),
        (["options.counterweight=[1, 2]"], "belongs to the task"),
        (["algorithms.a2c.gamma=[0.5, 1]"], "only=NAME"),
        (["league.size=[1, 2]"], "would be the same run on every task"),
        ([f"gamma={list(range(30))}"], "would make 60. List fewer values, or sweep one entry"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_work(sweep, message, tmp_path):
    with pytest.raises(InputError, match=message):
        benchmark(written(tmp_path, suite(["a2c", "ppo"])), tmp_path / "out", sweep=sweep)
    assert not (tmp_path / "out").exists()


def test_a_huge_sweep_is_refused_before_its_suite_is_even_read(tmp_path):
    sweep = [f"parameters.p{number}={list(range(100))}" for number in range(6)]
    with pytest.raises(InputError, match="would make 1,000,000,000,000"):
        benchmark(tmp_path / "no such file.yaml", tmp_path / "out", sweep=sweep)


@pytest.mark.parametrize(
    ("name", "how", "message"),
    [
        ("smoke", {"show": ["a2"]}, "--show: Unknown entry 'a2'"),
        ("smoke", {"overrides": ["entry.gamma=1"]}, "the entry that --with names"),
        ("quikstart", {}, "no suite or config file quikstart. Did you mean 'quickstart'"),
    ],
)
def test_a_bad_command_is_refused_before_any_work(name, how, message, tmp_path):
    with pytest.raises(InputError, match=message):
        benchmark(name, tmp_path / "out", **how)
    assert not (tmp_path / "out").exists()


def test_a_number_that_two_sweeps_spell_differently_has_one_place_in_the_figure(tmp_path):
    entry = {"algorithm": SCRIPTED, "parameters": {"bot": "random"}}
    path = written(tmp_path, suite({"one": entry, "two": entry}, seeds=1))
    benchmark(path, tmp_path / "out", ["only=one"], sweep=["parameters.x=[0, 0.5]"])
    report = benchmark(path, tmp_path / "out", ["only=two"], sweep=["parameters.x=[0.0, 1]"])
    ((_name, _caption, figure),) = sweep_figures(report, is_narrow=False)
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == ["0", "0.5", "1"]
