"""`Session`: one game between people and agents, with undo and its record."""

import io
import secrets
from collections.abc import Iterable, Sequence
from typing import NoReturn

import numpy as np

from gravity_env import Agent, Game, InputError, State, States
from gravity_env.engine.interface import Array
from gravity_env.envs.seeding import derive_seed
from gravity_env.records.history import Frame, History
from gravity_env.records.writing import RecordWriter

HUMAN = "human"


class Person(Agent):
    """Holds the seat of a person, whose actions come in through `Session.play`."""

    def choose(self, states: States, keys: Array) -> NoReturn:
        raise NotImplementedError


class Session:
    """One game in play, with an agent in each seat, or None for a person.

    The game starts after `moves`, which are actions and chance outcomes. A throw depends only on
    the seed and the turn, so an undo cannot change the dice.
    """

    def __init__(
        self,
        game: Game,
        agents: Sequence[Agent | None],
        seed: int | None = None,
        moves: Iterable[int] = (),
    ):
        self.game = game
        self.history = History(game, moves)
        self.seats = [agent or Person(game, HUMAN) for agent in agents]
        self.seed = secrets.randbelow(10**6) if seed is None else seed
        self._dice_seed = derive_seed(self.seed, "play")
        # By seat: how many frames its agent has seen, and its memory after them.
        self._memories: dict[int, tuple[int, Array]] = {}
        self._throw_dice()

    @property
    def mover(self) -> Agent | None:
        """Who is to act; `None` when the game is over."""
        player = self.history.state.current_player
        return None if player is None else self.seats[player]

    @property
    def waits_for_person(self) -> bool:
        return isinstance(self.mover, Person)

    def moves(self) -> dict[int, str]:
        """The description of each legal action, if a person is to move."""
        return describe_actions(self.history.state) if self.waits_for_person else {}

    def play(self, action: int) -> None:
        """Take a person's action."""
        if not self.waits_for_person:
            raise InputError("It is not your turn." if self.mover else "The game is over.")
        self.history.add(action)
        self._throw_dice()

    def advance(self) -> None:
        """Play one action of the agent that is to move."""
        if self.mover is None or self.waits_for_person:
            raise InputError("No agent is to move.")

        frame = self.history.frames[-1]
        assert frame.state.current_player is not None
        memory = self.memory(frame.state.current_player)
        [action] = self.mover.answer(States.of(self.game, [frame.state]), self._key(frame), memory)
        self.history.add(int(action))
        self._throw_dice()

    def memory(self, seat: int) -> Array:
        """A copy of what the agent in a seat remembers of the decisions so far.

        The memory is brought up to date by showing the agent the frames that it has not yet seen.
        """
        agent = self.seats[seat]
        frames_seen, memory = self._memories.pop(seat, (0, agent.new_memory()))
        past = self.history.frames[:-1] if agent.memory_size else []
        for frame in past[frames_seen:]:
            if frame.state.current_player is None:
                continue
            states = States.of(self.game, [frame.state])
            if frame.state.current_player == seat:
                agent.answer(states, self._key(frame), memory)
            elif agent.watches:
                agent.checked_watch(states, np.array([self.history.actions[frame.actions]]), memory)
        self._memories[seat] = (len(past), memory)
        return memory.copy()

    @property
    def undo_frame(self) -> int | None:
        """The frame of a person's last decision, if there has been one."""
        for number in reversed(range(len(self.history.frames) - 1)):
            player = self.history.frames[number].state.current_player
            if player is not None and isinstance(self.seats[player], Person):
                return number
        return None

    def undo(self) -> None:
        """Go back to a person's last decision."""
        if self.undo_frame is None:
            raise InputError("There is no move of yours to take back.")
        self.history.rewind(self.undo_frame)
        self._memories.clear()

    def record(self) -> str:
        """The game so far, as the text of a record."""
        return as_record(self.history, [(agent.name, agent.digest) for agent in self.seats])

    def _key(self, frame: Frame) -> Array:
        """The random key of an agent's choice in `frame`. It is the same again after an undo."""
        return np.array([derive_seed(self.seed, f"choice {frame.actions}")])

    def _throw_dice(self) -> None:
        while self.history.state.is_chance:
            self.history.add(self.history.state.outcome_for(self._dice_seed))


def as_record(history: History, seated: Sequence[tuple[str, str | None]]) -> str:
    """The text of a record of one game. `seated` has each agent's name and SHA-256."""
    file = io.StringIO()
    recorder = RecordWriter(file, history.game)
    recorder.write_moves(seated, history.moves)
    recorder.finish()
    return file.getvalue()


def describe_actions(state: State) -> dict[int, str]:
    """Describe each legal action in one line, without the mover's name."""
    mover = f"player_{state.current_player} "
    return {
        action: " ".join(state.game.describe(state, action).split()).removeprefix(mover)
        for action in state.legal_actions()
    }
