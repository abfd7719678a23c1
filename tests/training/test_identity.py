"""When two runs are the same run."""

import json
import shutil
import sys
from dataclasses import asdict, replace

import pytest

from gravity_env import InputError
from gravity_training import Checkpoint, Config, load_config
from gravity_training.run import inputs
from gravity_training.run.identity import Identity
from gravity_training.run.resuming import Origin
from gravity_training.run_folder import RunFolder

NORMALIZE = "stable_baselines3.common.vec_env:VecNormalize"


def identity(**keys):
    return Identity.of(Config.parse({"game": "gravity_delta"} | keys, "the test's config"))


@pytest.mark.parametrize(
    ("short", "spelled_out"),
    [
        ({}, {"version": 1, "seed": 0, "num_envs": 512, "opponents": ["greedy"]}),
        ({}, {"game": "Gravity Delta", "options": {"track_length": 30}}),
        ({}, {"network": {"kind": "shared_head", "trunk": [64]}}),
        ({"opponents": "self"}, {"opponents": {"self": 1}, "league": {"size": 4}}),
        ({}, {"hyperparameters": {"gamma": 1, "target_kl": None, "normalize_advantage": True}}),
        ({}, {"league": {"size": 2}}),  # which no opponent uses
        ({}, {"tune": {"trials": 3}}),
        ({"algorithm": "a2c"}, {"algorithm": "a2c", "hyperparameters": {"use_rms_prop": False}}),
        ({"algorithm": "alphazero"}, {"algorithm": "alphazero", "version": 2}),
        ({"game": "long"}, {"options": {"track_length": 54}}),
        ({"wrappers": NORMALIZE}, {"wrappers": [{NORMALIZE: {"clip_obs": 10}}]}),
        (
            {"algorithm": "sb3_contrib:QRDQN", "hyperparameters": {"buffer_size": 1e4}},
            {"algorithm": "sb3_contrib:QRDQN", "buffer_size": 10_000, "tau": 1},
        ),
    ],
)
def test_spelling_out_a_default_makes_no_other_run(short, spelled_out):
    one, other = identity(**short), identity(**spelled_out)
    assert one.digest() == other.digest()
    assert one.differences(other) == []


@pytest.mark.parametrize(
    ("keys", "key"),
    [
        ({"seed": 1}, "seed"),
        ({"version": 2}, "hyperparameters.learning_rate"),
        ({"options": {"track_length": 31}}, "options.track_length"),
        ({"hyperparameters": {"target_kl": 0.1}}, "hyperparameters.target_kl"),
        ({"network": {"head": [32]}}, "network.head"),
        ({"wrappers": NORMALIZE}, "wrappers"),
        ({"callbacks": "math:pi"}, "callbacks"),  # which only the run refuses
        ({"opponents": {"greedy": 1, "random": 1}}, "opponents"),
    ],
)
def test_another_value_makes_another_run(keys, key):
    plain, other = identity(), identity(**keys)
    assert plain.digest() != other.digest()
    assert plain.differences(other)[0].key == key
    section = [key.partition(".")[0]]
    assert plain.digest(ignoring=section) == other.digest(ignoring=section)
    assert plain.differences(other, ignoring=section) == []


def test_the_order_of_the_opponents_counts():
    one, other = identity(opponents=["greedy", "random"]), identity(opponents=["random", "greedy"])
    assert one.digest() != other.digest()


def test_an_identity_that_was_stored_before_a_setting_existed_is_the_same():
    now = identity(algorithm="a2c")
    stored = json.loads(json.dumps(asdict(now)))
    del stored["config"]["hyperparameters"]["use_rms_prop"]
    assert Identity(**stored).differences(now) == []


def test_a_digest_stays_as_settings_are_added():
    """Stored results are found by this digest. A new setting's default must leave it alone."""
    assert Identity.of(load_config("quickstart")).digest()[:12] == "d68c25719f7b"


def test_an_agents_file_counts_by_its_content(run, tmp_path):
    moved = shutil.copy(run / "final.safetensors", tmp_path / "moved.safetensors")
    before = identity(start_from=str(moved))
    assert identity(start_from=str(run / "final.safetensors")).digest() == before.digest()
    shutil.copy(min(run.glob("snapshots/*")), moved)
    after = identity(start_from=str(moved))
    assert after.digest() != before.digest()
    assert [difference.key for difference in before.differences(after)] == ["start_from"]


MODULES = {
    "lab/__init__.py": "",
    "lab/rates.py": "import json, numpy\nfrom . import near\ndef rate(remaining): return 1e-3",
    "lab/near.py": "def later():\n    from .deep.inner import leaf\n    import absent, lab_tools",
    "lab/deep/inner/leaf.py": "from .. import sibling\nraise SystemExit",
    "lab/deep/sibling.py": "import lab.rates",
    "lab/unused.py": "",
    "lab_tools.py": "import gravity_env, torch",
}


@pytest.fixture
def lab(tmp_path, monkeypatch):
    for name, text in MODULES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    yield Config.parse({"game": "miniature", "learning_rate": "lab.rates:rate"}, "")
    for name in [name for name in sys.modules if name.partition(".")[0] == "lab"]:
        del sys.modules[name]


def test_the_users_code_is_all_that_the_named_module_imports_but_libraries(lab):
    assert list(inputs.code_digests(lab)) == [
        "lab",
        "lab.deep.inner.leaf",
        "lab.deep.sibling",
        "lab.near",
        "lab.rates",
        "lab_tools",
    ]


def test_an_edit_to_an_imported_module_makes_another_run(lab, tmp_path):
    before, running = Identity.of(lab), inputs.running_code_digests(lab)
    (tmp_path / "lab/unused.py").write_text("edited = True")
    assert Identity.of(lab).digest() == before.digest()
    (tmp_path / "lab/near.py").write_text(MODULES["lab/near.py"] + "\nedited = True")
    assert Identity.of(lab).digest() != before.digest()
    assert before.edited_modules(Identity.of(lab)) == ["lab.near"]
    assert inputs.running_code_digests(lab) == running


def test_a_run_goes_on_with_edited_code_only_when_told_and_then_knows_the_new(lab, tmp_path):
    origin, folder = Origin.of(lab), RunFolder(tmp_path / "run")
    (tmp_path / "lab_tools.py").write_text("edited = True")
    with pytest.raises(InputError, match=r"has been edited .*: lab_tools\."):
        origin.continued(lab, folder, 0)
    assert origin.continued(lab, folder, 0, allow_edited_code=True) == lab
    assert origin.continued(lab, folder, 0) == lab


def test_the_code_that_an_opponents_checkpoint_plays_with_counts(lab, run, tmp_path):
    rival = replace(Checkpoint.load(run / "final.safetensors"), observation="lab_tools:see")
    rival.save(path := tmp_path / "rival.safetensors")
    assert list(identity(opponents=str(path)).code) == ["lab_tools"]
    assert identity(start_from=str(path)).code == {}  # only its weights are used
    assert "lab_tools" not in sys.modules


def test_a_named_package_is_the_users_even_when_it_is_installed(lab, tmp_path, monkeypatch):
    folders = [*inputs._library_folders(), tmp_path]
    monkeypatch.setattr(inputs, "_library_folders", lambda: folders)
    names = inputs.code_digests(lab)
    assert "lab.near" in names
    assert "lab_tools" not in names
