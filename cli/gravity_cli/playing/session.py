"""`Session`: one game between people and agents, with undo, hints and its record."""

import io
import secrets
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np

from gravity_env import Agent, Game, InputError, State, States, load_solution, make_agent
from gravity_env.arena.history import History
from gravity_env.arena.records import Played, Recorder
from gravity_env.engine.interface import Array
from gravity_env.envs.seeding import derive_seed

HUMAN = "human"


class Person(Agent):
    """Keeps a seat for somebody who answers from outside."""

    def choose(self, states: States, keys: Array) -> NoReturn:
        raise NotImplementedError


class Session:
    """A throw depends only on the seed and the turn, so an undo cannot buy other dice."""

    def __init__(self, game: Game, agents: Sequence[Agent | None], seed: int | None = None):
        self.game, self.history = game, History(game)
        self.seats = [agent or Person(game, HUMAN) for agent in agents]
        self._seed = secrets.randbits(32) if seed is None else seed
        self._dice = derive_seed(self._seed, "play")
        self._throw()

    @property
    def mover(self) -> Agent | None:
        """Who is to act; `None` when the game is over."""
        player = self.history.state.current_player
        return None if player is None else self.seats[player]

    @property
    def waits_for_person(self) -> bool:
        return isinstance(self.mover, Person)

    def moves(self) -> dict[int, str]:
        """A person's legal actions, in words."""
        return in_words(self.history.state) if self.waits_for_person else {}

    def play(self, action: int) -> None:
        """Take a person's action."""
        if not self.waits_for_person:
            raise InputError("It is not your turn." if self.mover else "The game is over.")
        self.history.add(action)
        self._throw()

    def advance(self) -> None:
        """Let the agent that is to act do so."""
        if self.mover is None or self.waits_for_person:
            raise InputError("No agent is to move.")
        key = np.array([derive_seed(self._seed, f"choice {len(self.history.actions)}")])
        agent, now = self.mover, self.history.state
        # A memory is built up again for each move, so that an undo leaves nothing in it.
        earlier = [frame.state for frame in self.history.frames[:-1] if agent.memory_size]
        memory = agent.new_memory()
        for state in [*earlier, now]:
            if state.current_player == now.current_player:
                action = agent.answer(States.of(self.game, [state]), key, memory)[0]
        self.history.add(int(action))
        self._throw()

    @property
    def undo_frame(self) -> int | None:
        """The frame of a person's last decision, if there has been one."""
        for number in reversed(range(len(self.history.frames) - 1)):
            player = self.history.frames[number].state.current_player
            if player is not None and isinstance(self.seats[player], Person):
                return number
        return None

    def undo(self) -> None:
        if self.undo_frame is None:
            raise InputError("There is no move of yours to take back.")
        self.history.rewind(self.undo_frame)

    def record(self) -> str:
        recorder = Recorder(file := io.StringIO(), self.game)
        recorder.write([Played(self.seats, self._dice, self.history.actions)])
        recorder.finish()
        return file.getvalue()

    def _throw(self) -> None:
        while self.history.state.is_chance:
            self.history.add(self.history.state.outcome_for(self._dice))


def in_words(state: State) -> dict[int, str]:
    """Each legal action as one line, without the mover's name."""
    mover = f"player_{state.current_player} "
    return {
        action: " ".join(state.game.describe(state, action).split()).removeprefix(mover)
        for action in state.legal_actions()
    }


def hint(state: State, names: Sequence[str]) -> tuple[str, dict[int, float]]:
    """Whose estimate it is, and the mover's chance after each action. `names` are by seat."""
    game, player = state.game, state.current_player
    if player is None:
        raise InputError("Nobody is to move, so there is nothing to hint at.")
    rivals = {name for seat, name in enumerate(names) if seat != player}
    with suppress(InputError):
        if len(rivals) == 1:
            return _exact(state, rivals.pop())
    with suppress(InputError):
        champion: Any = make_agent("champion", game)
        values = champion.action_values([state])[0]
        what = "the set" if game.keeps_score else "the game"
        chances = {action: float(values[action]) for action in state.legal_actions()}
        return f"The champion's estimate of the chance to win {what}", chances
    with suppress(InputError):
        return _exact(state, None)
    raise InputError(f"There is no hint for {game!r}: it has no champion, and is not solved.")


def _exact(state: State, against: str | None) -> tuple[str, dict[int, float]]:
    solution = load_solution(state.game, against)
    return f"The exact chance to win against {solution.against}", solution.action_values(state)
