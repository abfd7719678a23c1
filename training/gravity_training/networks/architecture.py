"""A network as plain data: the section `network` of a config, which a checkpoint holds too."""

from typing import Annotated, Any, Self

from pydantic import Field, model_serializer, model_validator

from gravity_env.schema import Schema, Whole

MAX_WIDTH = 2048
MAX_LAYERS = 8
# The networks that `trunk` and `head` describe.
LAYERED = ("mlp", "shared_head", "afterstate", "cnn", "landing")
# The policy networks whose checkpoints play without torch.
TRACED_WITHOUT_TORCH = ("mlp", "shared_head", "landing")

Widths = Annotated[
    tuple[Annotated[Whole, Field(ge=1, le=MAX_WIDTH)], ...],
    Field(min_length=1, max_length=MAX_LAYERS),
]


class Network(Schema):
    """A registered network, an SB3 policy or `module:attribute`, and what it is built with."""

    kind: str
    trunk: Widths = (64,)
    head: Widths = (32, 32)
    parameters: dict[str, Any] = {}

    @model_validator(mode="after")
    def _widths_in_one_place(self) -> Self:
        if self.kind in LAYERED and self.parameters:
            raise ValueError(
                f"{self.kind} takes `trunk` and `head`, and not {', '.join(self.parameters)}. "
                "For SB3's own network, set the kind to MlpPolicy."
            )
        return self

    @model_serializer(mode="wrap")
    def _what_applies(self, as_mapping: Any) -> Any:
        applies = {"kind", *self.arguments(), *(["parameters"] if self.parameters else [])}
        return {key: value for key, value in as_mapping(self).items() if key in applies}

    def arguments(self) -> dict[str, Any]:
        """The keywords of its class."""
        given = {"trunk", "head"} if self.kind in LAYERED else self.model_fields_set
        widths = {key: getattr(self, key) for key in ("trunk", "head") if key in given}
        return widths | self.parameters
