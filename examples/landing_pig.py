"""Pig with `landings`, so that the network `landing` can learn it. docs/own-game.md explains how.

A landing is the place that an action leads to, described by a few inputs. From the repository's
root:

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

STEPS = 16  # the stake is one-hot encoded in this many bins, each a 32nd of the goal wide

# The board's inputs are the two scores.
OWN, RIVAL, BOARD_INPUTS = 0, 1, 2
# A landing's inputs are the score that is safe there, then the stake's bins for a roll, and then
# its bins for a hold.
SAFE, STAKE, LANDING_INPUTS = 0, 1, 1 + 2 * STEPS


@routine(RULES, FLOATS, int64, BAGS, BAGS)
def read(rules, seen, legal, board, landings):
    """Write the network's inputs: those of the board, and one landing for each legal action.

    `seen` is the observation `board`, and `legal` is a bit set of the legal actions.
    """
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
    """Compute what `read` does for a whole batch, in torch. Only the export to ONNX needs this.

    Returns the boards' inputs, a dense row of inputs for each landing, and the sample and the
    action that each landing belongs to.
    """
    sample, action = mask.nonzero(as_tuple=True)
    own, stake = seen[sample, 0], seen[sample, 2]
    safe = own + stake * (action == HOLD)  # only a hold banks the stake
    step = (stake * 32).long().clamp(max=STEPS - 1)
    stake_one_hot = (action * STEPS + step)[:, None] == torch.arange(2 * STEPS)

    board_inputs = seen[:, :2]
    landing_inputs = torch.cat([safe[:, None], stake_one_hot.float()], 1)
    return board_inputs, landing_inputs, sample, action


@register_game
class LandingPig(Pig):
    # A game's docstring is shown as its rules, so this class leaves that to Pig's.
    name = "landing_pig"
    landings = Landings(read, BOARD_INPUTS, LANDING_INPUTS, "board", read_in_torch)
