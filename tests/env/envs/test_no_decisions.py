"""Whatever waits for a decision must give up, with an error, where none ever comes."""

import gymnasium
import numpy as np
import pettingzoo
import pytest

import gravity_env
from gravity_env import InputError, load_game, register_game
from gravity_env.agents.value_agent import SearchParameters, ValueAgent
from gravity_env.agents.value_games import gather
from gravity_env.authoring import WON, Afterstates, BotKind, int64, routine
from tests.env.games import race

pytestmark = pytest.mark.filterwarnings("ignore:.*Overriding environment")  # tests reuse names
PIG = "examples.pig:Pig"


@pytest.mark.parametrize(
    "use",
    [
        lambda game: gravity_env.evaluate("greedy", game, "random", games=10),
        lambda game: gravity_env.tournament(["greedy", "random"], game, games=10),
        lambda game: game.batch(4).reset(),
        lambda game: pettingzoo.make("aec", "gravity_env/pig-v0", goal=2).reset(),
        lambda game: pettingzoo.make("parallel", "gravity_env/pig-v0", goal=2).reset(),
        lambda game: gymnasium.make("gravity_env/Pig-v0", goal=2).reset(),
    ],
)
def test_a_game_that_the_dice_alone_decide_is_refused(use):
    """With a goal of 2, any face but a 1 wins, and a 1 ends the turn."""
    with pytest.raises(InputError, match=r"pig_v0\(goal=2\), no player ever had a decision"):
        use(load_game(PIG, goal=2))


def test_a_game_that_the_dice_often_decide_is_played():
    step = load_game(PIG, goal=3).batch(64, 0).reset()
    assert (step.current_player >= 0).all()


@routine(race.RULES, race.STATE, int64)
def win_at_once(rules, state, move):
    state.phase, state.mover, state.winner, state.legal = WON, 0, 0, 0
    return 0


@routine(race.RULES, race.STATE, int64)
def win_by_acting(rules, state, move):
    race.move_on(rules, state, move)
    if not state.legal:
        state.phase, state.winner = WON, 0
    return 0


@pytest.mark.parametrize("threads", [1, 2])
def test_a_seat_that_never_gets_to_act_is_refused(threads):
    game = load_game(register_game(race.race_with(apply_routine=win_by_acting)).name)
    batch = game.batch(8, 0, seats=["random", None, None], threads=threads)
    with pytest.raises(InputError, match="in a row ended before the caller had a decision"):
        batch.reset()


def test_a_value_network_gathers_no_experience_without_decisions():
    kind = race.race_with(
        apply_routine=win_at_once,
        afterstates=Afterstates(win_at_once, race.encode, 3, 3),
        bots={"greedy": BotKind(race.always)},
    )
    layers = [(np.eye(3, 6, dtype=np.float32), np.zeros(3, np.float32))]
    agent = ValueAgent(load_game(register_game(kind).name), layers, SearchParameters(), False, "td")
    with pytest.raises(InputError, match="no player ever had a decision"):
        gather(agent, 8, 0, 0.0, 0.0)
