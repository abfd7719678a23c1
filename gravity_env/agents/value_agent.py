"""`ValueAgent`: a value network and the search over it, as a compiled agent.

`searches/value_search.py` explains afterstates, kinds and replies.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numba import int64
from pydantic import Field

from gravity_env.agents.abilities import GivesActionValues
from gravity_env.agents.bot import Compiled, bot_kinds
from gravity_env.agents.kinds import STRONG_STYLE, KindsOfRival, Style, bots_of
from gravity_env.agents.references import Kind
from gravity_env.agents.registry import make_bot, resolve
from gravity_env.engine import sparse_network
from gravity_env.engine.compiler import Record, entry, routine
from gravity_env.engine.interface import ANY_RULES, ANY_STATE, BOT, Array
from gravity_env.engine.intrinsics import call, clone, count_bits, lowest_bit, on_stack, record_at
from gravity_env.engine.stopping import interruptibly
from gravity_env.errors import InputError
from gravity_env.games.afterstates import afterstates_of
from gravity_env.games.game import Game
from gravity_env.games.state import State, States
from gravity_env.schema import Real, Weights, Whole
from gravity_env.searches import value_search
from gravity_env.searches.value_search import MAX_REPLIES, SEARCH, STRONG, WORK

LARGEST_INPUT = 16.0  # encodings keep well within this


class SearchParameters(KindsOfRival):
    """How a value agent searches, and what it expects of its rivals."""

    depth: Whole = Field(1, ge=1, le=3)  # in afterstates
    throws: Whole = Field(16, ge=1, le=1000)  # how many to sample, where there are too many to list
    prune: bool = False  # whether to search only the actions that a quick look finds best
    doubt: Real = Field(0.0, ge=0, le=1)  # the temperature of the softmax over a rival's actions
    # Without `kinds`: the bots that the rivals are expected to follow, and in what share of their
    # decisions.
    replies: Weights = Field({"greedy": 1.0}, max_length=MAX_REPLIES)
    reply_share: Real = Field(0.0, ge=0, le=1)

    def styles(self) -> list[Style]:
        """How each kind decides. The strong kind comes first."""
        if self.kinds:
            return list(self.styles_by_name().values())
        return [STRONG_STYLE, Style(self.reply_share, self.replies, valued_as=STRONG + 1)]


@routine(ANY_RULES, ANY_STATE, BOT, int64)
def _best_actions(rules: Record, state: Record, bot: Record, key: int) -> int:
    """The routine of a value agent. Returns its best actions as a bit set."""
    if count_bits(state.legal) == 1:
        return state.legal
    search = record_at(bot.data, SEARCH)
    work = on_stack(WORK)
    value_search.begin(search, work, int64(state.mover), key)
    work.only_choosing = True
    return value_search.value(rules, search, work, state, search.depth, work.searcher)[1]


@routine(ANY_RULES, ANY_STATE, BOT, int64)
def _win_chance(rules: Record, state: Record, bot: Record, searcher: int) -> int:
    """The searcher's chance to win, in billionths, since a routine returns an integer."""
    search = record_at(bot.data, SEARCH)
    work = on_stack(WORK)
    value_search.begin(search, work, searcher, 0)
    chances = value_search.value(rules, search, work, state, search.depth, searcher)[0]
    return round(1e9 * chances[searcher])


@entry
def _action_values(address: int, game: Array, bots: Array, states: Array, out: Array) -> None:
    """Write the mover's chance after each legal action. `address` is that of `_win_chance`."""
    rules = game[0]
    search = record_at(bots[0].data, SEARCH)
    for index in range(len(states)):
        remaining = states[index].legal
        while remaining:
            action = lowest_bit(remaining)
            after = clone(states[index])
            remaining &= remaining - 1
            value_search.play(rules, search, after, action)
            billionths = call(address, (rules, after, bots[0], states[index].mover))
            out[index, action] = billionths / 1e9


def input_size(game: Game, kinds: int = 0) -> int:
    """How many inputs a value network has: the game's encoding, and a block of seats for each kind.

    A block marks where one kind sits. The last kind needs none, since it fills the other seats.
    `kinds` counts the kinds besides the strong one. With none, one block marks the searcher's seat.
    """
    return afterstates_of(game).size + game.num_players * max(1, kinds)


def _can_overflow(layers: Sequence[tuple[Array, Array]]) -> bool:
    """Whether any input could carry the network's output beyond the range of float32.

    This is judged from the weights, since the compiled search clips what the network gives it.
    """
    largest = np.full(layers[0][0].shape[1], LARGEST_INPUT)
    for weights, biases in layers:
        largest = np.abs(weights, dtype=np.float64) @ largest + np.abs(biases)
        if not largest.max() < float(np.finfo(np.float32).max) / 2:  # outputs are subtracted
            return True
    return False


def _reply(name: str, game: Game) -> Compiled:
    """The agent that a reply's name stands for.

    It must be a bot or a shipped agent, so that a checkpoint never depends on a file or on code.
    """
    reference = resolve(name)
    agent = reference.load(game) if reference.kind is Kind.BUILT_IN else None
    if not isinstance(agent, Compiled):
        raise InputError(
            f"td plays its opponents inside its compiled search, which {name!r} cannot enter. "
            f"Its opponents can be: self, {', '.join(bot_kinds(game))}, and the shipped agents "
            "that td made. Every other algorithm trains against any agent, and "
            "evaluation.against can be any here too."
        )
    return agent


class ValueAgent(Compiled, GivesActionValues):
    """An agent that plays to the afterstate which its network values highest.

    With `kinds` among its parameters, the agent expects strong rivals. `AdaptiveAgent` finds out
    which kinds they really are.

    Args:
        layers: the (outputs by inputs) weights and the biases of each layer.
        knows_seat: whether the network was trained with the searcher's seat among its inputs.
    """

    observation = "afterstate"
    seat_blind = True

    def __init__(
        self,
        game: Game,
        layers: Sequence[tuple[Array, Array]],
        parameters: SearchParameters,
        knows_seat: bool,
        name: str,
        seed: int | None = None,
    ):
        super().__init__(game, name, seed)
        inputs = input_size(game, len(parameters.kinds))
        hidden_widths = [len(biases) for _, biases in layers[:-1]]
        widths = [inputs, *hidden_widths, game.num_players]
        shapes = [((fan_out, fan_in), (fan_out,)) for fan_in, fan_out in pairwise(widths)]
        if [(weights.shape, biases.shape) for weights, biases in layers] != shapes:
            raise InputError(f"The tensors of {name} do not fit a value network for {game!r}.")
        is_too_deep = len(hidden_widths) > sparse_network.MAX_LAYERS
        is_too_wide = max(widths[1:]) > sparse_network.MAX_UNITS
        if is_too_deep or is_too_wide:
            raise InputError(
                f"A value network has at most {sparse_network.MAX_LAYERS} hidden layers, "
                f"of at most {sparse_network.MAX_UNITS} units."
            )
        if _can_overflow(layers):
            raise InputError(
                f"The weights of {name} are so large that its output may not be finite. "
                "The file is damaged, or its training diverged: use an earlier checkpoint."
            )

        self.parameters = parameters
        self.slow = parameters.depth > 1
        self._layers = list(layers)
        self._knows_seat = knows_seat
        self.replies = {name: _reply(name, game) for name in bots_of(parameters.styles())}

    def action_values(self, states: Iterable[State]) -> Array:
        """For each decision, the mover's chance to win after each action; NaN for illegal ones."""
        decisions = States.decisions(self.game, states)
        out = np.full((len(decisions), self.game.num_actions), np.nan)
        arguments = (_win_chance.address, self.game.rules, self.record(), decisions.array, out)
        interruptibly(lambda: _action_values(*arguments), not self.slow)
        return out

    def record(self) -> Array:
        bots = np.zeros(1, BOT)
        bots["routine"] = _best_actions.address
        bots["data"] = self.search.ctypes.data
        return bots

    @property
    def search(self) -> Array:
        """The SEARCH record, in an array of one."""
        array, _matrices = self._memory
        return array

    @cached_property
    def _memory(self) -> tuple[Array, list[Array]]:
        """The SEARCH record, and the matrices that it points at, which must live as long."""
        array = np.zeros(1, SEARCH)
        matrices = sparse_network.padded_matrices(self._layers)
        search = array[0]
        afterstates = afterstates_of(self.game)

        sparse_network.point_at_matrices(search["network"], matrices)
        search["play_routine"] = afterstates.play.address
        search["encode_routine"] = afterstates.encode.address
        search["state_words"] = self.game.state_dtype.itemsize // 8
        search["depth"] = self.parameters.depth
        search["doubt"] = self.parameters.doubt
        search["prunes"] = self.parameters.prune

        if self.parameters.kinds:
            search["told_kinds"] = len(self.parameters.kinds)
            search["rival_kind"] = STRONG
        else:
            search["told_kinds"] = 1 if self._knows_seat else 0
            search["rival_kind"] = STRONG + 1  # the kind that follows `replies`

        search["greedy"] = make_bot("greedy", self.game).record()[0]
        for number, bot in enumerate(self.replies.values()):
            search["replies"][number] = bot.record()[0]
        for kind, (share, weights, valued_as) in enumerate(self.parameters.styles()):
            search["valued_as"][kind] = valued_as
            search["reply_share"][kind] = share
            for name, weight in weights.items():
                number = list(self.replies).index(name)
                search["shares"][kind, number] = share * weight / sum(weights.values())

        search["lists_throws"] = bool(afterstates.throws)
        search["num_throws"] = len(afterstates.throws) or self.parameters.throws
        for number, (outcome, chance) in enumerate(afterstates.throws):
            search["throw_outcomes"][number] = outcome
            search["throw_probabilities"][number] = chance
        return array, matrices

    def __getstate__(self) -> dict[str, Any]:
        """Everything but the record, which holds addresses in this process."""
        return {name: value for name, value in self.__dict__.items() if name != "_memory"}
