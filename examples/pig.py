"""The dice game Pig, as a game of your own. docs/own-game.md explains each part.

From the repository's root:

    gravity play --game examples.pig:Pig
    gravity train examples/pig.yaml --out runs/pig

The functions under `@routine` and `@inlined` are compiled by Numba. They read the two records as
`rules.goal` and `state.scores[player]`.
"""

from pydantic import Field

from gravity_env.authoring import (
    BOT,
    CHANCE,
    DECISION,
    FLOATS,
    NOBODY,
    TRUNCATED,
    WON,
    BotKind,
    Game,
    Observation,
    Schema,
    Whole,
    below,
    derive,
    inlined,
    int64,
    register_game,
    routine,
    rules_record,
    state_record,
)

ROLL, HOLD = 0, 1

RULES = rules_record(goal="i8", max_turns="i8")  # filled from the options of the same names
STATE = state_record(
    scores=("i2", 2),
    at_stake="i2",  # the points of this turn so far
    turn="i2",  # how many turns have ended
)


class Options(Schema):
    """The options of the rules, as in `--set goal=30`."""

    goal: Whole = Field(100, ge=2, le=1000)
    max_turns: Whole = Field(1000, ge=1, le=30_000)  # two players who never hold would never end


class Limit(Schema):
    """The parameters of the bot `hold_at`."""

    points: Whole = Field(20, ge=1)


@inlined
def end_turn(rules, state):
    state.at_stake = 0
    state.turn += 1
    state.mover = 1 - state.mover
    state.phase = TRUNCATED if state.turn >= rules.max_turns else CHANCE


@routine(RULES, STATE, int64)
def apply(rules, state, move):
    """Take an action at a decision, or the die's face at a chance node."""
    state.legal = 0
    if state.phase == DECISION and move == ROLL:
        state.phase = CHANCE
    elif state.phase == DECISION:
        state.scores[state.mover] += state.at_stake
        end_turn(rules, state)
    elif state.mover == NOBODY:
        state.mover = move  # the toss for who starts
    elif move == 1:
        end_turn(rules, state)
    elif state.scores[state.mover] + state.at_stake + move >= rules.goal:
        state.scores[state.mover] += state.at_stake + move
        state.at_stake = 0
        state.winner = state.mover
        state.phase = WON
    else:
        state.at_stake += move
        state.phase = DECISION
        state.legal = 1 << ROLL | 1 << HOLD  # a bit set of the actions
    return 0


@routine(RULES, STATE, int64)
def draw(rules, state, key):
    """Return the outcome of a chance node: the player who starts, or the die's face.

    `key` stays the same for a whole game, so each throw derives a key of its own from it.
    """
    if state.mover == NOBODY:
        return below(derive(key, 0), 2)
    turn_key = derive(key, 1 + state.turn)
    throw_key = derive(turn_key, state.at_stake)  # the stake grows with every throw of a turn
    return 1 + below(throw_key, 6)


@inlined
def write_board(rules, state, player, out):
    """Write both scores and the stake, as shares of the goal, and whether `player` is to move."""
    out[0] = state.scores[player] / rules.goal
    out[1] = state.scores[1 - player] / rules.goal
    out[2] = state.at_stake / rules.goal
    out[3] = state.mover == player


@routine(RULES, STATE, int64, FLOATS)
def board(rules, state, player, out):
    write_board(rules, state, player, out)
    return 0


@routine(RULES, STATE, int64, FLOATS)
def features(rules, state, player, out):
    """Write the board, the stake in units of 20 points, and the score and lead after a hold."""
    write_board(rules, state, player, out)
    out[4] = min(state.at_stake / 20, 4.0)
    out[5] = out[0] + out[2] * out[3]  # the player's score, plus the stake if it is their turn
    out[6] = out[5] - out[1]  # that, minus the other player's score
    return 0


@routine(RULES, STATE, BOT, int64)
def hold_at_20(rules, state, bot, key):
    """Hold once 20 points are at stake. A bot returns its best actions as a bit set."""
    return 1 << (HOLD if state.at_stake >= 20 else ROLL)


@routine(RULES, STATE, BOT, int64)
def hold_at(rules, state, bot, key):
    """Hold once `points` are at stake, as in `hold_at:points=25`."""
    return 1 << (HOLD if state.at_stake >= bot.parameters[0] else ROLL)


@register_game
class Pig(Game):
    """A turn starts with a roll of one die. Then roll again as often as you dare, or hold.

    Each face adds to the points at stake, but a 1 loses them and ends the turn. Holding adds them
    to your score. You win as soon as your score and your stake together reach the goal.
    """

    name = "pig"
    Options = Options
    episode_options = ("max_turns",)
    num_players = 2
    num_actions = 2
    max_outcome = 6
    rules_dtype = RULES
    state_dtype = STATE
    apply_routine = apply
    draw_routine = draw
    observations = {"board": Observation(board, 4), "features": Observation(features, 7)}
    bots = {
        "greedy": BotKind(hold_at_20),
        "hold_at_20": BotKind(hold_at_20),
        "hold_at": BotKind(hold_at, Limit),
    }

    def chance_outcomes(self, record):
        if record["mover"] == NOBODY:
            return [(0, 1 / 2), (1, 1 / 2)]
        return [(face, 1 / 6) for face in range(1, 7)]

    def describe(self, state, move):
        mover = state.to_record()["mover"]
        if mover == NOBODY:
            return f"player_{move} starts"
        if state.is_chance:
            return f"player_{mover} throws a {move}"
        return f"player_{mover} {'holds' if move == HOLD else 'rolls again'}"

    def draw_text(self, state):
        position = state.to_dict()
        lines = [f"player_{seat} {score:4}" for seat, score in enumerate(position["scores"])]
        lines.append(f"at stake {position['at_stake']:4}")
        lines.append(f"goal {self.options.goal:8}")
        return "\n".join(lines)
