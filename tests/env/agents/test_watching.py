"""An agent with a memory is shown the others' decisions, in order, wherever it plays."""

import gymnasium
import numpy as np
import pytest

from gravity_cli.playing.session import Session
from gravity_env import Agent, AgentError, Pool, evaluate, grade, load_game, make_agent
from gravity_env.envs.seats import Seats
from gravity_env.records.replay import read_record

GAME = load_game("short")


class Follower(Agent):
    """Keeps the green and yellow dice that are left, from what it is shown and what it plays.

    It fails unless that agrees with each position, which takes every decision once and in order.
    """

    memory_size = 3  # the dice taken in this round as a bit set, its seat + 1, and all decisions

    def __init__(self, game):
        super().__init__(game)
        self.shown = 0

    def choose(self, states, keys):
        return states.action_mask.argmax(axis=1)

    def choose_with_memory(self, states, keys, memory):
        memory[:, 1] = states.current_player + 1
        actions = self.choose(states, keys)
        self._follow(states, actions, memory)
        return actions

    def watch(self, states, actions, memory):
        assert (memory[:, 1] != states.current_player + 1).all(), "shown its own decision"
        self.shown += len(states)
        self._follow(states, actions, memory)

    def _follow(self, states, actions, memory):
        for state, action, row in zip(states, actions, memory, strict=True):
            position = state.to_dict()
            faces = position["green"] + position["yellow"]
            if not position["doubles"]:
                row[0] *= row[0] != 0b111_111
                assert row[0] == sum(1 << die for die, face in enumerate(faces) if not face)
                row[0] += (1 << action // 4) + (8 << action % 4)
            row[2] += 1
            assert row[2] <= 6 * (position["round"] + 1), "it remembers an earlier game"


@pytest.mark.parametrize("against", ["greedy", "maskable", "itself", "pool"])
def test_in_the_arena(against):
    agent = Follower(GAME)
    others = {
        "maskable": lambda observation, mask: int(mask.argmax()),
        "itself": agent,
        "pool": Pool(["greedy", Follower(GAME)]),
    }
    evaluate(agent, GAME, others.get(against, against), games=30)
    assert agent.shown > 100


def test_it_is_shown_every_decision_of_the_others(tmp_path):
    agent = Follower(GAME)
    evaluate(agent, GAME, "greedy", games=12, record=tmp_path / "games.jsonl")
    decisions = 0
    for recorded in read_record(tmp_path / "games.jsonl"):
        movers = [frame.state.current_player for frame in recorded.history().frames[:-1]]
        decisions += sum(recorded.agents[mover].name == "greedy" for mover in movers)
    assert agent.shown == decisions


@pytest.mark.parametrize("autoreset", ["same_step", "next_step"])
@pytest.mark.parametrize("illegal_action", ["random", "lose"])
def test_in_a_batch_it_sees_what_was_played_for_the_caller(autoreset, illegal_action):
    agent, rng = Follower(GAME), np.random.default_rng(0)
    settings = {"autoreset": autoreset, "illegal_action": illegal_action}
    batch = GAME.batch(8, 0, seats=[None, agent, "greedy"], rotate=True, **settings)
    step = batch.reset()
    for _ in range(40):
        step = batch.step(np.where(rng.random(8) < 0.2, 3, step.action_mask.argmax(axis=1)))
    assert agent.shown > 300


def test_as_an_environments_opponent():
    agent = Follower(GAME)
    env = gymnasium.make("gravity_env/GravityDelta-v0", players=3, track_length=12, opponents=agent)
    _, info = env.reset(seed=0)
    for _ in range(30):
        *_, terminated, truncated, info = env.step(info["action_mask"].argmax())
        if terminated or truncated:
            _, info = env.reset()
    assert agent.shown > 60


def test_in_a_grade_on_either_side():
    agent, rival = Follower(GAME), Follower(GAME)
    grade(agent, GAME, rival, games=6, judge="champion")
    assert rival.shown > agent.shown > 20


def test_on_the_page_and_after_an_undo():
    agent = Follower(GAME)
    session = Session(GAME, [None, agent, make_agent("greedy", GAME)], seed=1)
    for step in range(14):
        if step == 8:
            session.undo()
        elif session.waits_for_person:
            session.play(max(session.moves()))
        elif session.mover:
            session.advance()
    assert session.memory(1)[0, 2] == len(session.history.actions) > 5


def test_watching_changes_nobodys_moves():
    class Blind(Follower):
        memory_size = 0

        def choose_with_memory(self, states, keys, memory):
            return self.choose(states, keys)

    watching, blind = (
        evaluate(kind(GAME), GAME, "greedy+random", games=300).results[0]
        for kind in (Follower, Blind)
    )
    assert (watching.by_seat, watching.length) == (blind.by_seat, blind.length)


def test_bots_stay_in_the_compiled_loop_unless_somebody_watches():
    greedy = make_agent("greedy", GAME)
    assert not Seats(GAME, [None, greedy, greedy], False).has_watchers
    assert Seats(GAME, [None, greedy, Follower(GAME)], False).has_watchers


def test_an_exception_names_the_agent_and_the_position():
    class Broken(Follower):
        def watch(self, states, actions, memory):
            raise KeyError("oops")

    with pytest.raises(AgentError, match=r"'Broken' raised KeyError\('oops'\) in the position"):
        evaluate(Broken(GAME), GAME, "greedy", games=6)
