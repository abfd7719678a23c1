import copy
import json
import pickle
import runpy
from pathlib import Path

import pytest

from gravity_env.storage.documents import parse_settings, parse_yaml, read_yaml, shipped, write_yaml
from gravity_training import Config, load_config
from gravity_training.config import dialects

CLEAN = """\
game: gravity_delta
algorithm: maskable_ppo
total_timesteps: 1000000
options:
  players: 3
hyperparameters:
  learning_rate: 0.0003
"""


@pytest.fixture
def load(tmp_path):
    def read(text, *overrides, encoding="utf-8"):
        path = tmp_path / "my config.yaml"
        path.write_bytes(text.encode(encoding))
        return load_config(path, overrides).resolved()

    return read


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("\n", "\r\n"),
        ("game:", "\ufeffgame:"),
        ("0.0003", "3e-4"),
        ("1000000", "1e6"),
        ("1000000", "1_000_000"),
        ("gravity_delta", "Gravity Delta"),
        ("gravity_delta", "gravity-delta"),
        ("maskable_ppo", "MaskablePPO"),
        ("options:", "version: '1'\nstart_from: None\noptions:"),
        ("hyperparameters:\n  learning_rate", "learning_rate"),
        ("options:", "network:\nevaluation:\noptions:"),
        ("0.0003", "{start: &rate 3e-4, end: *rate}"),
    ],
)
def test_a_config_as_people_type_it_equals_the_clean_one(load, clean, typed):
    assert load(CLEAN.replace(clean, typed)) == load(CLEAN)


def test_utf16_and_a_layout_in_one_block_read_as_the_clean_forms(load):
    assert load(CLEAN, encoding="utf-16") == load(CLEAN)
    rows = ["P . .", ". 1 .", ". . .", ". . .", ". . ."]
    start = "game: gaining_gravity\noptions:\n  layout: "
    assert load(start + "|\n" + "".join(f"    {row}\n" for row in rows)) == load(start + str(rows))


def test_a_change_to_what_was_read_does_not_reach_the_next_reading():
    parse_yaml("a: [1]", "")["a"].append(2)
    assert parse_yaml("a: [1]", "") == {"a": [1]}


def test_overrides_reach_into_sections_and_are_read_as_yaml(load):
    config = load("game: gravity_delta", "options.players=3", "hyperparameters.learning_rate=3e-4")
    assert config == load(CLEAN)
    assert load(CLEAN, "opponents=[self, greedy]")["opponents"] == {"self": 1, "greedy": 1}


def test_none_in_an_override_is_null_as_sweep_tools_mean_it(load):
    nones = ["hyperparameters.target_kl=None", "start_from=None", "evaluation={'every': None}"]
    config = load(CLEAN + "  target_kl: 0.1\nstart_from: champion", *nones)
    assert config == load(CLEAN + "  target_kl: null")
    assert parse_settings(["a='None'", "b=[None, Nones]"]) == {"a": "None", "b": [None, "Nones"]}


@pytest.mark.parametrize(
    ("text", "overrides", "meant"),
    [
        ("", ['version="2"'], "version: 2"),
        ("hyperparameters: {gamma: 0.9}", ["gamma=0.5"], "gamma: 0.5"),
        ("gamma: 0.9", ["hyperparameters.gamma=0.5"], "gamma: 0.5"),
        ("", ["gamma=0.1", "hyperparameters.gamma=0.2", "gamma=0.5"], "gamma: 0.5"),
        ("network: mlp", ["network.trunk=[8]"], "network: {kind: mlp, trunk: [8]}"),
        ("opponents: random", ["opponents.self=2"], "opponents: {random: 1, self: 2}"),
        ("buffer_size: 9", ["algorithm=dqn"], "algorithm: dqn\nbuffer_size: 9"),
        ("", ["n_timesteps=500"], "total_timesteps: 500"),
        ("", ["learning_rate.start=1"], "learning_rate: {start: 1, end: 2e-4}"),
        ("learning_rate: lin_2", ["learning_rate.end=1"], "learning_rate: {start: 2, end: 1}"),
    ],
)
def test_an_override_wins_however_it_and_the_file_are_spelled(load, text, overrides, meant):
    assert load(f"game: miniature\n{text}", *overrides) == load(f"game: miniature\n{meant}")


def test_a_schedule_with_both_ends_takes_nothing_from_the_default(load):
    config = load("game: miniature\nalgorithm: dqn\nversion: 2\nexploration: {start: 1, end: 0}")
    assert config["hyperparameters"]["exploration"] == {"start": 1, "end": 0, "until": 1}


MIXED = {
    "version": "2",
    "game": "miniature",
    "algorithm": "DQN",
    "policy": "MlpPolicy",
    "policy_kwargs": "dict(net_arch=[8], optimizer_kwargs=dict(eps=0.1))",
    "hyperparameters": {"learning_rate": "lin_0.1"},
    "exploration_fraction": 0.5,
    "normalize": True,
    "curriculum": [{"after": 0.5, "opponents": "self"}],
    "tune": {"space": {"num_envs": [1, 2]}},
}


def test_the_dialects_leave_their_input_alone_and_their_result_is_canonical():
    given = copy.deepcopy(MIXED)
    once = dialects.canonical(given)
    assert given == MIXED
    assert dialects.canonical(once) == once
    assert once.keys() <= set(dialects.KEYS)
    assert list(dialects.KEYS) == list(Config.model_fields)
    assert Config(**MIXED) == Config(**once)


def test_two_configs_merge_key_by_key_in_any_dialect():
    under = {"algorithm": "dqn", "gamma": 0.9, "opponents": "random", "num_envs": 4}
    under |= {"hyperparameters": {"batch_size": 8, "exploration": {"start": 1, "end": 0.5}}}
    over = {"hyperparameters": {"gamma": 0.5}, "exploration_final_eps": 0.1, "opponents": "self"}
    assert dialects.merged(under, over | {"num_envs": None}) == {
        "algorithm": "dqn",
        "opponents": {"self": 1},
        "hyperparameters": {"gamma": 0.5, "batch_size": 8, "exploration": {"start": 1, "end": 0.1}},
    }
    entry = dialects.merged({"gamma": 0.9}, {"policy": "MlpPolicy"})
    assert (entry["hyperparameters"]["gamma"], entry["hyperparameters"]["n_epochs"]) == (0.9, 10)


def in_float64(states, players):
    return states.observe("board", players).astype("float64")


BOMB = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{b}: &{b} [{', '.join([f'*{a}'] * 9)}]\n"
    for a, b in zip("abcdefghi", "bcdefghij", strict=True)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "game is missing"),
        ("- game", "must be a mapping"),
        (CLEAN + "totl_timesteps: 5", "my config.yaml: .*Did you mean 'total_timesteps'"),
        (CLEAN + "  n_step: 5", "hyperparameters: .*Did you mean 'n_steps'"),
        (CLEAN + "  buffer_size: 5", "Unknown key 'buffer_size'"),
        (CLEAN + "game: gaining_gravity", 'line 8: .*duplicate key "game"'),
        (CLEAN.replace("  players", "\tplayers"), "line 5: .*tab"),
        (CLEAN.replace("players: 3", "players: 5"), "players must be at most 4, not 5"),
        (CLEAN.replace("gravity_delta", "gravity_delat"), "Did you mean 'gravity_delta'"),
        (CLEAN.replace("maskable_ppo", "dqm"), "algorithm: .*Did you mean 'dqn'"),
        (CLEAN.replace("1000000", "many"), "total_timesteps: .*integer"),
        (CLEAN.replace("0.0003", "-1"), "learning_rate must be above 0, not -1"),
        (CLEAN.replace("0.0003", ".nan"), "learning_rate: .*finite"),
        (CLEAN + "seed: true", "seed: must be a number"),
        (CLEAN + "version: 4", "version"),
        (CLEAN + "observation: bord", "yaml: observation: .*Did you mean 'board'"),
        (CLEAN + f"observation: {__name__}:in_float64", "yaml: observation: .*not float64"),
        (CLEAN + "network: mpl", "yaml: network: .*Did you mean 'mlp'"),
        (CLEAN + "evaluation: {every: None}", "evaluation.every: .*write null"),
        (CLEAN + "learning_rate: 1", "learning_rate is given twice"),
        (CLEAN + "opponents: 3", "opponents: must be a name, a list"),
        ("game: miniature\nalgorithm: alphazero\nleague: {size: 2}", "no use for league"),
        (
            CLEAN + "observation: board\nnetwork: {kind: shared_head}",
            "needs the observation 'features'",
        ),
        (CLEAN + "network: {trunk: [1000000]}", "at most 2,048"),
        (CLEAN + "seed: !!python/object/apply:os.getpid []", "line 8"),
        pytest.param(BOMB, "more than 10,000 values", id="alias bomb"),
        pytest.param("[" * 500, "nested deeper", id="deep"),
        pytest.param("#" * 200_000, "larger than the limit", id="large"),
    ],
)
def test_a_bad_config_gets_its_file_its_key_and_what_would_be_right(load, text, message):
    with pytest.raises(ValueError, match=message):
        load(text)


@pytest.mark.parametrize("name", shipped())
def test_a_shipped_config_survives_being_resolved_and_read_again(name, tmp_path):
    resolved = load_config(name).resolved()
    write_yaml(resolved, tmp_path / "config.yaml")
    assert load_config(tmp_path).resolved() == resolved


def test_a_tilde_and_spaces_work_in_every_path(gravity, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "my home"))
    home.mkdir()
    (home / "my config.yaml").write_text("game: Two Pieces\nnum_envs: 4\nevaluation: {games: 2}")
    for command in [
        ["train", "~/my config.yaml", "total_timesteps=1", "--out", "~/a run"],
        ["train", "~/a run", "total_timesteps=200", "--resume"],
        [
            "evaluate",
            "~/a run",
            "--against",
            "~/a run/final.safetensors",
            "--games=2",
            "--record=~/r",
        ],
        ["replay", "~/r", "--check"],
    ]:
        assert gravity(*command)[0] == 0
    assert [path.name for path in tmp_path.iterdir()] == ["my home"]


@pytest.mark.parametrize(
    ("variant", "options"),
    [
        ("publisher", {"sideways": True}),
        ("instant", {"carry": False}),
        ("long", {"track_length": 54}),
    ],
)
def test_a_named_variant_is_its_game_with_other_options(load, variant, options):
    game = "gravity_delta" if variant == "long" else "gaining_gravity"
    assert load(f"game: {variant}") == load(f"game: {game}\noptions: {json.dumps(options)}")


def test_the_json_schema_is_current_and_tells_good_configs_from_bad():
    jsonschema = pytest.importorskip("jsonschema")
    tool = runpy.run_path(str(Path(__file__).parents[2] / "tools" / "json_schema.py"))
    assert json.loads(tool["PATH"].read_text()) == tool["schema"]()
    is_valid = jsonschema.Draft202012Validator(tool["schema"]()).is_valid
    for name, path in shipped().items():
        assert is_valid(read_yaml(path))
        assert is_valid(load_config(name).resolved())
    assert is_valid(parse_yaml(CLEAN + "network:\ntune: {space: {num_envs: [1, 2]}}", ""))
    faults = ["seeds: 1", "  n_step: 5", "seed: -1", "network: {trunk: 5}", "opponents: 3"]
    for fault in [*faults, "network: {trunk: [0]}", "  gamma: 1.5", "opponents: {greedy: 0}"]:
        assert not is_valid(parse_yaml(CLEAN + fault, ""))


@pytest.mark.parametrize("algorithm", ["ppo", "dqn", "td"])
def test_a_config_survives_plain_pickling_on_its_way_to_a_worker(algorithm):
    config = load_config("quickstart", [f"algorithm={algorithm}"])
    assert pickle.loads(pickle.dumps(config)) == config


@pytest.mark.parametrize(("version", "td_lambda"), [(1, 0), (2, 0), (3, 0.9), ('"3"', 0.9)])
def test_alphazero_learns_lambda_returns_from_version_3_on(load, version, td_lambda):
    config = load(f"game: miniature\nalgorithm: alphazero\nversion: {version}")
    assert config["hyperparameters"]["td_lambda"] == td_lambda


@pytest.mark.parametrize("algorithm", ["maskable_ppo", "ppo", "a2c", "dqn", "td"])
def test_the_tuned_defaults_come_with_version_2(load, algorithm):
    start = f"game: miniature\nalgorithm: {algorithm}\n"
    assert load(start + "version: 3") == load(start + "version: 2") | {"version": 3}
    none, first, second = (load(start + line) for line in ("", "version: 1", "version: 2"))
    assert none == first
    assert first["hyperparameters"]["learning_rate"]["start"] in (3e-3, 2e-3)
    assert second["hyperparameters"]["learning_rate"]["start"] not in (3e-3, 2e-3)
    assert load(start + "version: 2", "hyperparameters.n_steps=3")["hyperparameters"] == (
        second["hyperparameters"] | {"n_steps": 3}
    )
