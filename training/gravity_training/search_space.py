"""The `tune` section of a config: what to search, and for how long."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StrictInt, model_validator

from gravity_env.schema import Real, Schema, Whole


class Span(Schema):
    """A list of `choices`, or the numbers from `low` to `high`: whole ones if both ends are."""

    choices: list[Any] | None = Field(default=None, min_length=1, max_length=100)
    low: StrictInt | Real | None = None
    high: StrictInt | Real | None = None
    log: bool = False

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if self.choices is not None and (self.low, self.high, self.log) == (None, None, False):
            return self
        if self.choices is not None or self.low is None or self.high is None:
            raise ValueError("give a list of choices, or low and high.")
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and with log above 0.")
        return self

    def extremes(self) -> list[Any]:
        return self.choices or [self.low, self.high]


def _as_span(given: Any) -> Any:
    return {"choices": given} if isinstance(given, list) else given


class Tuning(Schema):
    trials: Whole = Field(default=20, ge=1, le=10_000)
    check_seeds: Whole = Field(default=3, ge=1, le=100)
    space: dict[str, Annotated[Span, BeforeValidator(_as_span)]] = Field(default={}, max_length=50)


_RATE = {"hyperparameters.learning_rate.start": Span(low=3e-4, high=2e-2, log=True)}
_ACTOR_CRITIC = _RATE | {
    "hyperparameters.gae_lambda": Span(low=0.3, high=1.0),
    "hyperparameters.ent_coef": Span(low=1e-4, high=3e-2, log=True),
}
_BATCH = {"hyperparameters.batch_size": Span(choices=[256, 512, 1024, 2048])}

USUAL_SPACES = {  # four settings each, so that equal numbers of trials are equal budgets
    "maskable_ppo": _ACTOR_CRITIC | _BATCH,
    "ppo": _ACTOR_CRITIC | _BATCH,
    "a2c": _ACTOR_CRITIC | {"hyperparameters.n_steps": Span(choices=[2, 4, 8])},
    "dqn": _RATE
    | {
        "hyperparameters.gamma": Span(low=0.8, high=1.0),
        "hyperparameters.target_update_interval": Span(choices=[2048, 8192, 32768]),
        "hyperparameters.exploration.end": Span(low=0.01, high=0.2, log=True),
    },
    "td": _RATE
    | _BATCH
    | {
        "hyperparameters.td_lambda": Span(low=0.0, high=0.9),
        "hyperparameters.n_steps": Span(choices=[4, 8, 16, 32]),
    },
}
