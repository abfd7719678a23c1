import subprocess
import sys
import threading

import pytest

import gravity_env
from gravity_env.arena.executors import Threads
from gravity_env.engine.stopping import Stop, Stopped
from gravity_env.solver.gaining.graph import build_graph
from gravity_env.solver.gaining.sides import all_sides

# Each call is made quickly first, to compile it, and then with moves that would take minutes.
INTERRUPTED = """
import signal, threading
from gravity_env import evaluate, load_game, make_agent, tournament

signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
WIDE = ["P1.2.3.4.5.P", "9.8.7.6.1.2.", ".3.1.2.1.4.1", "1.2.1.P.1.2.", "..1......1.."]
wide = load_game("gaining_gravity", layout=WIDE, split_dice=True, counterweight=99, sets_to_win=9)
delta, far = load_game("gravity_delta"), load_game("gravity_delta", track_length=200, max_rounds=99)
MCTS = "mcts:simulations=1", "mcts:simulations=1000000,playout=1000000"
LOOKAHEAD = "lookahead:depth=1", "lookahead:depth=4"
CHAMPION = "champion", "champion:depth=3,throws=1000"

def act(game):
    batch = game.batch(1, 0)
    return lambda name: make_agent(name, game).act_batch([batch.states[0]] * 20)

def step(name):
    batch = wide.batch(8, 0, seats=[None, name], threads=2)
    batch.step(batch.reset().action_mask.argmax(1))

for call, quick, endless in [
    (lambda name: evaluate(name, far, "random", games=8, threads=1), *MCTS),
    (lambda name: evaluate(name, far, "random", games=200, threads=2), *MCTS),
    (lambda name: tournament([name], far, games=4, threads=2), *MCTS),
    (lambda games: evaluate("lookahead", delta, "lookahead", games=games, threads=1), 1, 10**7),
    (step, *LOOKAHEAD),
    (act(wide), *LOOKAHEAD),
    (act(delta), *CHAMPION),
    (lambda name: make_agent(name, delta).action_values(delta.batch(20, 0).states), *CHAMPION),
]:
    call(quick)
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    try:
        call(endless)
    except KeyboardInterrupt:
        print("stopped")
"""


def test_ctrl_c_ends_searches_that_would_take_hours():
    command = [sys.executable, "-c", INTERRUPTED]
    assert subprocess.check_output(command, text=True, timeout=300).split() == ["stopped"] * 8


def test_a_search_that_is_cut_short_makes_no_move_and_spoils_no_other():
    game, stop = gravity_env.load_game("gravity_delta", players=3), Stop()
    batch = game.batch(4, 0, seats=[None, "mcts:simulations=50", "greedy"])
    expected = batch.reset(5).observation

    def reset_once_stopped():
        stop.set()
        batch.reset(5)

    with pytest.raises(Stopped):
        stop.run(reset_once_stopped)
    with pytest.raises(RuntimeError, match="cut short"):
        batch.observe()
    assert (batch.reset(5).observation == expected).all()


def test_the_solver_gives_no_graph_once_it_is_stopped():
    game, stop, graphs = gravity_env.load_game("miniature"), Stop(), []
    sides = all_sides(game)

    def build_once_stopped():
        stop.set()
        graphs.append(build_graph(game, sides))

    with pytest.raises(Stopped):
        stop.run(build_once_stopped)
    assert graphs == []


def test_closing_threads_abandons_their_jobs():
    game, begun = gravity_env.load_game("gravity_delta"), threading.Event()

    def job():
        begun.set()
        return gravity_env.evaluate("greedy", game, "greedy", games=10**6, threads=1)

    with Threads(1) as executor:
        future = executor.submit(job)
        begun.wait()
    assert isinstance(future.exception(), Stopped)
