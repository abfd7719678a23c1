"""`Starts`: decisions from which a share of new games begin."""

import numbers
from dataclasses import dataclass

from gravity_env.errors import InputError, brief
from gravity_env.games.game import Game
from gravity_env.games.state import States


@dataclass(frozen=True)
class Starts:
    """Makes a share of new games begin at one of some decisions, each as likely as any other.

    >>> game = load_game("miniature")
    >>> starts = Starts(game.initial_states(9).sample_chance(0), share=1)
    >>> game.batch(1, 0, starts=starts).states[0] in starts.states
    True
    """

    states: States  # the decisions to begin at
    share: float  # the fraction of new games that begin at one of them, from 0 to 1

    def __post_init__(self) -> None:
        if not isinstance(self.states, States) or not len(self.states):
            raise InputError(f"Starts needs one or more States, not {brief(self.states)}.")
        if (self.states.current_player < 0).any():
            raise InputError("A game can start only at a decision, not at a throw or a game's end.")
        is_number = isinstance(self.share, numbers.Real) and not isinstance(self.share, bool)
        if not (is_number and 0 <= self.share <= 1):
            raise InputError(f"The share of Starts must be from 0 to 1, not {brief(self.share)}.")


def checked_starts(starts: object, game: Game) -> Starts:
    """A copy of `starts`, which compiled code can trust to hold states of `game`."""
    if not isinstance(starts, Starts) or starts.states.game != game:
        raise InputError(f"starts must be Starts with states of {game!r}, not {brief(starts)}.")
    return Starts(starts.states[:], starts.share)
