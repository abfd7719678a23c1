import json
import pickle
import runpy
from pathlib import Path

import pytest

from gravity_env.storage.documents import parse_yaml, read_yaml, shipped, write_yaml
from gravity_training import load_config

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
        (CLEAN + "version: 3", "version"),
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


@pytest.mark.parametrize("algorithm", ["maskable_ppo", "ppo", "a2c", "dqn", "td"])
def test_only_version_2_has_the_tuned_defaults(load, algorithm):
    start = f"game: miniature\nalgorithm: {algorithm}\n"
    none, first, second = (load(start + line) for line in ("", "version: 1", "version: 2"))
    assert none == first
    assert first["hyperparameters"]["learning_rate"]["start"] in (3e-3, 2e-3)
    assert second["hyperparameters"]["learning_rate"]["start"] not in (3e-3, 2e-3)
    assert load(start + "version: 2", "hyperparameters.n_steps=3")["hyperparameters"] == (
        second["hyperparameters"] | {"n_steps": 3}
    )
