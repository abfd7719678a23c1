"""Pig with `landings`, so that the network `landing` can learn it. docs/own-game.md explains how.

From the repository's root:

    gravity train examples/pig.yaml game=examples.landing_pig:LandingPig observation=board \\
        network=landing --out runs/landing_pig
"""

from examples.pig import HOLD, RULES, Pig
from gravity_env.authoring import (
    BAGS,
    FLOATS,
    Landings,
    add_input,
    end_landing,
    int64,
    register_game,
    routine,
)

STEPS = 16  # how many sizes of the stake are told apart, each of them a 32nd of the goal

# The board's inputs are the two scores.
OWN, RIVAL, BOARD_INPUTS = 0, 1, 2
# A landing has the score that is safe there, and an input for each stake that is risked or banked.
SAFE, STAKE, LANDING_INPUTS = 0, 1, 1 + 2 * STEPS


@routine(RULES, FLOATS, int64, BAGS, BAGS)
def read(rules, seen, legal, board, landings):
    """`seen` is the observation `board`. Each action leads to one place."""
    own, rival, stake = seen[0], seen[1], seen[2]
    add_input(board, OWN, own)
    add_input(board, RIVAL, rival)
    step = min(int(stake * 32), STEPS - 1)
    for action in range(2):
        if legal >> action & 1:
            add_input(landings, SAFE, own + stake if action == HOLD else own)
            add_input(landings, STAKE + action * STEPS + step, 1.0)
            end_landing(landings, action)
    return 0


def read_in_torch(torch, seen, mask):
    """The same on a whole batch, as dense rows. Only the export to ONNX needs it."""
    sample, action = mask.nonzero(as_tuple=True)
    own, stake = seen[sample, 0], seen[sample, 2]
    safe = own + stake * (action == HOLD)
    step = (stake * 32).long().clamp(max=STEPS - 1)
    stakes = (action * STEPS + step)[:, None] == torch.arange(2 * STEPS)
    return seen[:, :2], torch.cat([safe[:, None], stakes.float()], 1), sample, action


@register_game
class LandingPig(Pig):
    name = "landing_pig"
    landings = Landings(read, BOARD_INPUTS, LANDING_INPUTS, "board", read_in_torch)
