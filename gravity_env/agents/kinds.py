"""Kinds of rival: what a value agent's search expects of the players in the other seats.

A kind follows bots in some share of its decisions, and takes its best action in the others. It has
two uses. The search plays the rest of the round as the kind would, and the network is told the
kind, so that it can value the rest of the game.

The network knows only the kinds that it trained against. An *untrained* kind is played out in the
search like any other, and at the end of the round the network is told a trained kind in its place.
That gives much of the gain from knowing a rival, without the cost of training against a slow one.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from gravity_env.errors import unknown
from gravity_env.schema import Schema, Weights
from gravity_env.searches.value_search import MAX_KINDS, MAX_REPLIES, STRONG

# The opponent that plays as the agent itself does. Among a kind's weights, it stands for the action
# that is best for that player. Among a config's opponents, it stands for the learner.
SELF = "self"
STRONG_NAME = "strong"  # of the kind STRONG, which is always there


class Style(NamedTuple):
    """One kind of player, as the search needs it."""

    reply_share: float  # the share of its decisions in which it follows a bot
    replies: Mapping[str, float]  # a weight for each such bot
    valued_as: int  # the number of the kind that the network is told


STRONG_STYLE = Style(reply_share=0.0, replies={}, valued_as=STRONG)


def bots_of(styles: Iterable[Style]) -> list[str]:
    """The names of the bots that any of the styles follows, each once."""
    return list(dict.fromkeys(name for style in styles for name in style.replies))


def _style(weights: Mapping[str, float], valued_as: int) -> Style:
    replies = {name: weight for name, weight in weights.items() if name != SELF}
    reply_share = 1 - weights.get(SELF, 0) / sum(weights.values())
    return Style(reply_share, replies, valued_as)


class UntrainedKind(Schema):
    """A kind of rival that the search plays out, but that the network has never met."""

    plays: Weights  # how often it decides as each bot does, or as `self`
    valued_as: str  # the trained kind that the network is told in its place


class KindsOfRival(Schema):
    """The kinds of rival that an agent tells apart, besides the strong one."""

    # Each kind has weights: how often it decides as each bot does, or as `self`.
    kinds: dict[str, Weights] = Field(default_factory=dict)
    untrained_kinds: dict[str, UntrainedKind] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_kinds(self) -> Self:
        if self.untrained_kinds and not self.kinds:
            raise ValueError("untrained_kinds are added to kinds, so give at least one of those")

        names = [*self.kinds, *self.untrained_kinds]
        if STRONG_NAME in names:
            raise ValueError("the kind `strong` is always there, and plays as `self`; leave it out")
        if len(names) >= MAX_KINDS:
            raise ValueError(f"there may be {MAX_KINDS - 1} kinds in all, not {len(names)}")

        trained = [STRONG_NAME, *self.kinds]
        for name, kind in self.untrained_kinds.items():
            if name in trained:
                raise ValueError(f"{name!r} is in both kinds and untrained_kinds; rename one")
            if kind.valued_as not in trained:
                raise ValueError(str(unknown("trained kind", kind.valued_as, trained)))

        bots = bots_of(self.styles_by_name().values())
        if len(bots) > MAX_REPLIES:
            raise ValueError(f"the kinds may name {MAX_REPLIES} bots in all, not {len(bots)}")
        return self

    def styles_by_name(self) -> dict[str, Style]:
        """Each kind's style, in the order of the kinds' numbers: strong, trained, untrained."""
        styles = {STRONG_NAME: STRONG_STYLE}
        for name, weights in self.kinds.items():
            styles[name] = _style(weights, valued_as=len(styles))
        for name, kind in self.untrained_kinds.items():
            styles[name] = _style(kind.plays, styles[kind.valued_as].valued_as)
        return styles
