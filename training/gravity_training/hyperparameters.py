"""Each algorithm's hyperparameters, and the shapes of networks, with their defaults and limits."""

from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import ConfigDict, Field, TypeAdapter, model_serializer, model_validator

from gravity_env.schema import Real, Schema, Whole

MAX_WIDTH, MAX_LAYERS = 2048, 8

_FINITE = ConfigDict(allow_inf_nan=False)
Value = TypeVar("Value", bound=float)
Fraction = Annotated[Real, Field(ge=0, le=1)]
Positive = Annotated[Real, Field(gt=0, le=1000)]
Weight = Annotated[Real, Field(ge=0, le=1000)]
Widths = Annotated[
    tuple[Annotated[Whole, Field(ge=1, le=MAX_WIDTH)], ...],
    Field(min_length=1, max_length=MAX_LAYERS),
]


class Schedule(Schema, Generic[Value]):
    """A number, or a straight line from `start` to `end` over the share `until` of the run."""

    start: Value
    end: Value
    until: Real = Field(1.0, gt=0, le=1)

    @model_validator(mode="wrap")
    @classmethod
    def _constant(cls, data: Any, validate: Any) -> Any:
        if isinstance(data, dict | Schedule):
            return validate(data)
        # Checked alone first, so that a complaint names the key that was written and not `start`.
        field = cls.model_fields["start"]
        number = TypeAdapter(field.rebuild_annotation(), config=_FINITE).validate_python(data)
        return validate({"start": number, "end": number})

    @model_serializer(mode="wrap")
    def _as_written(self, as_mapping: Any) -> Any:
        return self.start if self.start == self.end else as_mapping(self)

    def at(self, progress: float) -> float:
        return self.start + (self.end - self.start) * min(1.0, progress / self.until)


# Named, since pickle finds a class by its name, and a config travels to its worker as a pickle.
class ScheduledPositive(Schedule[Positive]):
    pass


class ScheduledWeight(Schedule[Weight]):
    pass


class ScheduledFraction(Schedule[Fraction]):
    pass


def _scheduled(default: Any) -> Any:
    return Field(default, validate_default=True)


class Network(Schema):
    """`mlp` is `trunk` on the whole observation. `shared_head` runs `trunk` on the board, and
    scores each action's row with `head`. `afterstate`, td's value network, is `trunk` alone.
    """

    kind: Literal["mlp", "shared_head", "afterstate"]
    trunk: Widths = (64,)
    head: Widths = (32, 32)


class Hyperparameters(Schema):
    """What every algorithm has. Each update follows `n_steps` steps in each of `num_envs` slots."""

    learning_rate: ScheduledPositive = _scheduled({"start": 3e-3, "end": 2e-4})
    n_steps: Whole = Field(32, ge=1, le=100_000)
    max_grad_norm: Positive = 0.5


class A2C(Hyperparameters):
    n_steps: Whole = Field(4, ge=1, le=100_000)
    gamma: Fraction = 1.0
    gae_lambda: Fraction = 0.7
    ent_coef: ScheduledWeight = _scheduled(0.005)
    vf_coef: Weight = 0.5


class PPO(A2C):
    n_steps: Whole = Field(32, ge=1, le=100_000)
    batch_size: Whole = Field(2048, ge=2, le=2**20)
    n_epochs: Whole = Field(2, ge=1, le=1000)
    clip_range: ScheduledPositive = _scheduled(0.2)


class DQN(Hyperparameters):
    learning_rate: ScheduledPositive = _scheduled({"start": 2e-3, "end": 2e-4})
    n_steps: Whole = Field(4, ge=1, le=100_000)
    max_grad_norm: Positive = 10.0
    gamma: Fraction = 0.99
    buffer_size: Whole = Field(100_000, ge=1, le=10**8)
    batch_size: Whole = Field(512, ge=1, le=2**20)
    gradient_steps: Whole = Field(8, ge=1, le=100_000)
    learning_starts: Whole = Field(4096, ge=0)
    target_update_interval: Whole = Field(8192, ge=1)
    exploration: ScheduledFraction = _scheduled({"start": 1.0, "end": 0.05, "until": 0.2})


class TD(Hyperparameters):
    learning_rate: ScheduledPositive = _scheduled({"start": 2e-3, "end": 2e-5})
    batch_size: Whole = Field(512, ge=1, le=2**20)
    n_epochs: Whole = Field(1, ge=1, le=1000)
    td_lambda: Fraction = 0.5
    prune: bool = False
    play_depth: Whole = Field(1, ge=1, le=3)  # of its checkpoints; it always learns at depth 1
    exploration: ScheduledFraction = _scheduled({"start": 0.1, "end": 0.02, "until": 0.5})


BY_ALGORITHM: dict[str, type[Hyperparameters]] = {
    "maskable_ppo": PPO,
    "ppo": PPO,
    "a2c": A2C,
    "dqn": DQN,
    "td": TD,
}
