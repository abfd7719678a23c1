"""Responders, which are the players that `exploit` finds, and the file that stores one.

The `method` says what the file holds:

    exact    the solver's values of the best response
    table    sampled values, and the agent whose moves they expect
    trained  an agent that is the responder itself
"""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np
from pydantic import Field

from gravity_env.agents.agent import Agent, sample
from gravity_env.agents.references import AgentReference, Kind
from gravity_env.agents.registry import resolve
from gravity_env.engine.interface import Array
from gravity_env.errors import InputError, brief
from gravity_env.games.game import Game, NoParameters
from gravity_env.games.stamp import GameStamp
from gravity_env.games.state import States
from gravity_env.schema import Schema, Whole
from gravity_env.solver.delta.responder import SampledResponder
from gravity_env.solver.delta.sampled_table import MAX_ASKS, check_fits
from gravity_env.solver.exploiting import checked_problem
from gravity_env.solver.problems import problem_of
from gravity_env.storage import tensor_files
from gravity_env.storage.files import check_size
from gravity_env.storage.formats import Format

FILE_NAME = "responder.safetensors"
FORMAT = Format("responder")

Method = Literal["exact", "table", "trained"]

_HEADER = "gravity_responder"


class ExactResponder(Agent):
    """An agent that plays the best action by the solver's `values`.

    The first axis of `values` is the seat in which this agent sits.
    """

    thread_safe = True

    def __init__(self, game: Game, values: Array, name: str, seed: int | None = None):
        super().__init__(game, name, seed)
        self.values = values
        self._by_seat = values.astype(float)
        self._table = problem_of(game).blank_table("random")  # only `values` are played from

    def choose(self, states: States, keys: Array) -> Array:
        action_values = np.full((len(states), self.game.num_actions), -1.0)
        for seat, values in enumerate(self._by_seat):
            is_mover = states.mover == seat
            seat_values = action_values[is_mover]
            problem_of(self.game).write_action_values(
                self._table, values, states.array[is_mover], seat_values
            )
            action_values[is_mover] = seat_values
        return sample(action_values == action_values.max(axis=1, keepdims=True), keys)


class _InnerAgent(Schema):
    """The agent whose moves a table expects, or for `trained` the responder itself."""

    name: str
    suffix: Literal[".safetensors", ".zip", ".responder.safetensors"] | None = None  # of its file
    parameter_text: str = ""


class _Header(GameStamp):
    """What a responder's file holds besides its tensors."""

    format: str
    version: int
    method: Method
    agent: _InnerAgent | None = None
    asks: Whole = Field(default=1, ge=1, le=MAX_ASKS)  # how often its policy is sampled
    sha256: str = ""


def save_responder(
    folder: Path,
    game: Game,
    method: Method,
    agent: AgentReference | None = None,
    values: Array | None = None,
    asks: int = 1,
) -> None:
    """Write a responder into `folder`. If `agent` has a file, the responder holds a copy of it."""
    tensors = {} if values is None else {"values": values.astype(np.float32)}
    inner = None
    if agent is not None:
        inner = {"name": agent.name}
        content = agent.content()
        if content is not None:
            tensors["agent"] = np.frombuffer(content, np.uint8)
            inner |= {"suffix": agent.suffix, "parameter_text": agent.parameter_text}

    header = _Header.of(game, **FORMAT.header, method=method, agent=inner, asks=asks)
    stored = header.model_dump() | {"sha256": _checksum(header, tensors)}
    tensor_files.write(folder / FILE_NAME, tensors, {_HEADER: stored})


def responder_file(path: Path) -> Path | None:
    """The responder's file, if `path` is such a file or a folder that holds one."""
    if path.name.endswith(FILE_NAME):
        return path
    return path / FILE_NAME if os.path.isfile(path / FILE_NAME) else None


class StoredResponder(AgentReference):
    """A reference to a responder that `gravity exploit --out` wrote."""

    kind = Kind.RESPONDER
    suffix = f".{FILE_NAME}"
    path: Path

    def load(self, game: Game, seed: int | None = None) -> Agent:
        NoParameters.parse(self.parameters, f"Parameters of {self.target}")
        header, tensors = self._read()
        if header.method == "exact":
            checked_problem(game)
            values = self._values(header, tensors, game, [game.num_players])
            agent: Agent = ExactResponder(game, values, self.name, seed)
        elif header.method == "table":
            check_fits(game)
            values = self._values(header, tensors, game, [1, game.num_players])
            target = self._inner_agent(header, tensors, game, seed)
            agent = SampledResponder(target, values, header.asks, self.name, seed)
        else:
            agent = self._inner_agent(header, tensors, game, seed)
            agent.name = self.name
        agent.digest = self.digest()
        return agent

    def trained_on(self) -> Game:
        header, _tensors = self._read()
        return header.load_game(self.trusted is True)

    def code(self) -> list[str]:
        with self._inner_reference(*self._read()) as inner:
            return inner.code() if inner else []

    def needs_trust(self) -> bool:
        with self._inner_reference(*self._read()) as inner:
            return inner is not None and (inner.needs_trust() or self._is_untrusted_import(inner))

    def _read(self) -> tuple[_Header, tensor_files.Tensors]:
        path = self.file or self.path
        if self.file:
            check_size(path)
        with tensor_files.opened(path, FORMAT) as file:
            if _HEADER not in file.metadata:
                raise InputError("it is no responder: `gravity exploit` did not write it.")
            contents = FORMAT.upgraded(json.loads(file.metadata[_HEADER]), "it")
            header = _Header.parse(contents, "its header")
            tensors = file.tensors()
            if header.sha256 != _checksum(header, tensors):
                raise InputError("it does not match its checksum.")
        return header, tensors

    def _values(
        self, header: _Header, tensors: tensor_files.Tensors, game: Game, seat_counts: list[int]
    ) -> Array:
        """The stored values, checked: they are for `game`, with one of `seat_counts` of seats."""
        own_game = header.load_game(self.trusted is True)
        if problem_of(own_game).game != problem_of(game).game:
            raise InputError(f"{self.target} is a responder for {own_game!r}, not for {game!r}.")
        values = tensors.get("values", np.zeros(0))
        bounds_shape, _equilibrium_shape = problem_of(game).shapes
        shapes = [(count, *bounds_shape) for count in seat_counts]
        if values.shape not in shapes or not ((values >= 0) & (values <= 1)).all():
            raise InputError(f"{self.target} is damaged: its values do not fit {game!r}.")
        return values

    def _inner_agent(
        self, header: _Header, tensors: tensor_files.Tensors, game: Game, seed: int | None
    ) -> Agent:
        with self._inner_reference(header, tensors) as inner:
            if inner is None:
                raise InputError(f"{self.target} is damaged: it names no agent.")
            if inner.needs_trust() or self._is_untrusted_import(inner):
                raise InputError(
                    f"{self.target} asks the agent {brief(inner.name)} for its moves, which runs "
                    "code. If you trust its author, pass --trust (in Python, trust=True)."
                )
            return inner.load(game, seed)

    @contextmanager
    def _inner_reference(
        self, header: _Header, tensors: tensor_files.Tensors
    ) -> Iterator[AgentReference | None]:
        """A reference to the agent that the file names, or None if it names none.

        An agent that is stored inside the file lies in a temporary folder until the block ends.
        """
        inner = header.agent
        if inner is None:
            yield None
        elif inner.suffix is None:
            reference = resolve(inner.name, self.trusted)
            if reference.kind not in (Kind.BUILT_IN, Kind.IMPORT):
                raise InputError(f"{self.target} names the file {brief(inner.name)}, but lacks it.")
            yield reference
        else:
            with TemporaryDirectory() as folder:
                copy = Path(folder, f"agent{inner.suffix}")
                copy.write_bytes(tensors.get("agent", np.zeros(0)).tobytes())
                reference = resolve(f"{copy}{inner.parameter_text}", self.trusted)
                if reference.file != copy:
                    raise InputError(f"{self.target} is damaged: its agent cannot be read.")
                yield replace(reference, name=inner.name)

    def _is_untrusted_import(self, inner: AgentReference) -> bool:
        return inner.kind is Kind.IMPORT and not self.may_import(inner.target)


def _checksum(header: _Header, tensors: tensor_files.Tensors) -> str:
    described = header.model_dump(exclude={"sha256"})
    digest = hashlib.sha256(json.dumps(described, sort_keys=True).encode())
    for name in sorted(tensors):
        digest.update(tensors[name].tobytes())
    return digest.hexdigest()
