import pytest

from gravity_env import InputError
from gravity_env.storage.documents import read_yaml
from gravity_training import load_agent, load_config, train
from gravity_training.run.starting import new_learner
from tests.training.conftest import learn
from tests.training.test_runs import logged

ENTRY = """\
game: miniature
n_envs: 8
n_timesteps: !!float 1e4
policy: MlpPolicy
learning_rate: lin_0.001
gamma: 0.98
n_steps: 32
"""
WRAPPERS = "stable_baselines3.common.vec_env:"


@pytest.fixture
def load(tmp_path):
    def read(text, *overrides):
        (tmp_path / "zoo.yaml").write_text(text)
        return load_config(tmp_path / "zoo.yaml", overrides)

    return read


def test_an_entry_trains_and_is_stored_in_our_form(load, tmp_path):
    train(load(ENTRY + "n_epochs: 2\nevaluation: {games: 20}"), run := tmp_path / "run")
    stored = read_yaml(run / "config.yaml")
    assert (stored["num_envs"], stored["total_timesteps"]) == (8, 10_000)
    assert stored["network"] == {"kind": "MlpPolicy"}
    assert stored["hyperparameters"] == {
        "learning_rate": {"start": 0.001, "end": 0, "until": 1},
        **{"gamma": 0.98, "n_steps": 32, "n_epochs": 2},
        # SB3's defaults, which the entry counts on
        **{"batch_size": 64, "gae_lambda": 0.95, "clip_range": 0.2, "ent_coef": 0},
        **{"vf_coef": 0.5, "max_grad_norm": 0.5},
    }
    assert load_config(run).resolved() == stored
    rates = [float(row["learning_rate"]) for row in logged(run)]
    assert rates == pytest.approx(
        [max(0, 0.001 * (1 - step / 1e4)) for step in range(256, 10_256, 256)]
    )
    assert load_agent(run, load_config(run).load_game()).policy.net_arch["pi"] == [64, 64]


def test_normalize_frame_stack_and_policy_kwargs_reach_the_model(load):
    more = "normalize: {norm_reward: false}\nframe_stack: 2\n"
    config = load(ENTRY + more + "policy_kwargs: {net_arch: [8], activation_fn: nn.ReLU}")
    assert config.wrappers == (
        {WRAPPERS + "VecNormalize": {"gamma": 0.98, "norm_reward": False}},
        {WRAPPERS + "VecFrameStack": {"n_stack": 2}},
    )
    policy = new_learner(config).model.policy
    assert policy.observation_space.shape == (2 * config.load_game().observation("features").size,)
    assert (policy.net_arch, policy.activation_fn.__name__) == ([8], "ReLU")


@pytest.mark.parametrize("algorithm", ["dqn", "stable_baselines3:DQN"])
def test_a_dqn_entry_means_what_it_does_to_sb3(load, algorithm):
    entry = "train_freq: 16\nexploration_fraction: 0.5\nbuffer_size: !!float 1e4\nnormalize: true\n"
    entry += f"frame_stack: 2\nalgorithm: {algorithm}\n"
    learner = new_learner(load(ENTRY.replace("n_steps: 32\n", entry)))
    learn(learner)
    model = learner.model
    assert (model.train_freq.frequency, model.buffer_size, model.batch_size) == (16, 10_000, 32)
    assert model.exploration_rate == pytest.approx(1 - 0.95 * learner.timesteps / 5000)


def test_an_override_can_be_written_either_way(load):
    one = load(ENTRY, "n_timesteps=500", "gamma=0.5", "n_epochs=3")
    other = load(
        ENTRY, "total_timesteps=500", "hyperparameters.gamma=0.5", "hyperparameters.n_epochs=3"
    )
    assert one == other
    assert (one.total_timesteps, one.hyperparameters.gamma) == (500, 0.5)


@pytest.mark.parametrize(
    ("quoted", "plain"),
    [
        ('policy_kwargs: "dict(net_arch=[48, 24])"', "policy_kwargs: {net_arch: [48, 24]}"),
        (
            'policy_kwargs: "dict(\n  net_arch=dict(pi=(8,)),\n  activation_fn=nn.ReLU,\n'
            '  ortho_init=False, log_std_init=-2, )"',
            "policy_kwargs: {net_arch: {pi: [8]}, activation_fn: torch.nn:ReLU, "
            "ortho_init: false, log_std_init: -2}",
        ),
        (
            'policy_kwargs: "dict(optimizer_class=RMSpropTFLike, optimizer_kwargs=dict(eps=1e-5))"',
            "policy_kwargs: {optimizer_kwargs: {eps: 1e-5}, optimizer_class: "
            "stable_baselines3.common.sb2_compat.rmsprop_tf_like:RMSpropTFLike}",
        ),
        ("normalize: \"{'norm_reward': False}\"", "normalize: {norm_reward: false}"),
        ('normalize: "dict()"', "normalize: true"),
        ("normalize: {}", "normalize: true"),
        ("target_kl: None", "target_kl: null"),
    ],
)
def test_quoted_python_is_read_as_the_data_that_it_spells(load, quoted, plain):
    assert load(ENTRY + quoted) == load(ENTRY + plain) != load(ENTRY)


@pytest.mark.parametrize(
    ("name", "model", "policy"),
    [
        ("qrdqn", "QRDQN", "MlpPolicy"),
        ("ppo_lstm", "RecurrentPPO", "MlpLstmPolicy"),
        ("trpo", "TRPO", "sb3_contrib.trpo.MlpPolicy"),
        ("ars", "ARS", "LinearPolicy"),
    ],
)
def test_the_zoos_names_for_algorithms_and_policies_work(load, name, model, policy):
    config = load(f"game: miniature\nalgorithm: {name}\npolicy: {policy}\nn_timesteps: 1000")
    assert config.algorithm == f"sb3_contrib:{model}"
    built = new_learner(config).model
    assert type(built).__name__ == model
    assert type(built.policy) is built.policy_aliases[policy.rpartition(".")[2]]


def test_ppo_lstm_takes_the_recurrent_form_of_its_policy(load):
    assert load(ENTRY + "algorithm: ppo_lstm").network.kind == "MlpLstmPolicy"


@pytest.mark.parametrize(
    ("text", "overrides", "gamma"),
    [
        (ENTRY, ["hyperparameters.gamma=0.5"], 0.5),
        (ENTRY, ["gamma=0.5"], 0.5),
        (ENTRY, ["normalize.gamma=0.7", "gamma=0.5"], 0.7),
        (ENTRY.replace("gamma: 0.98", ""), [], 0.99),
        ("game: miniature\n", [], 1.0),
        ("game: miniature\n", ["algorithm=dqn", "version=2"], 0.956),
        ("game: miniature\n", ["algorithm=trpo"], 0.99),
    ],
)
def test_normalize_has_the_algorithms_gamma_unless_it_has_its_own(load, text, overrides, gamma):
    config = load(text + "normalize: true", *overrides)
    assert config.wrappers == ({WRAPPERS + "VecNormalize": {"gamma": gamma}},)


def test_normalize_follows_a_gamma_that_is_tuned(load):
    tried = {"hyperparameters.gamma": 0.5}
    following = load(ENTRY + "normalize: true")
    meant = load(ENTRY + "normalize: true", "gamma=0.5")
    assert following.with_settings(tried).resolved() == meant.resolved()
    own = load(ENTRY + "normalize: {gamma: 0.7}")
    assert own.with_settings(tried).wrappers == own.wrappers


def test_an_override_can_take_a_wrapper_away(load):
    entry = ENTRY + "normalize: true\nenv_wrapper: a.B\nframe_stack: 2"
    assert load(entry, "normalize=false", "env_wrapper=null", "frame_stack=None") == load(ENTRY)
    assert load(entry, "wrappers=[]") == load(ENTRY)


def test_a_flat_hyperparameter_alone_leaves_our_defaults(load):
    flat = load("game: miniature\ngamma: 0.9")
    assert flat == load("game: miniature\nhyperparameters: {gamma: 0.9}")
    assert load("game: miniature\nhyperparameters: {learning_rate: {start: 1, end: 0}}")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("policy_kwargs: \"dict(a=__import__('os').abort())\"", "nothing in a config is evaluated"),
        ('policy_kwargs: "dict(net_arch=[8] * 2)"', r"'\[8\] \* 2', and nothing in a config"),
        ('policy_kwargs: "dict(activation_fn=os.abort)"', "'os.abort'.*'module:attribute'"),
        ('policy_kwargs: "dict(**more)"', "nothing in a config is evaluated"),
        ('policy_kwargs: "dict(net_arch=[8]"', "policy_kwargs looks like Python"),
        ('policy_kwargs: "[8]"', "policy_kwargs must be a mapping"),
        ('ent_coef: "lambda remaining: 0"', "nothing in a config is evaluated"),
        ("normalize: 3", "normalize must be true, false"),
        ("algorithm: dqn", "n-step returns"),
        ("num_envs: 4", "num_envs is given twice"),
        ("env_wrapper: a.B", "VecEnv wrapper"),
        ("players: 3\n", "Unknown key 'players'. Choose"),
        ("counterweight: 3", "belongs under 'options'"),
        ("train_freq: 4", "Unknown key 'train_freq'. Choose"),
        ("hyperparameters: {num_envs: 4}", "belongs at the top level"),
    ],
)
def test_what_cannot_be_meant_is_refused_with_what_to_write(load, line, message):
    with pytest.raises(InputError, match=message):
        load(ENTRY + line)
