"""A researcher's own objects, each of which keeps its state in another way.

`start` is the second stage of a setup, as a callback's `on_training_start` is. `step` changes the
state, and returns something that depends on all of it.
"""

import copy
import enum
import functools
import heapq
import itertools
import random
import threading
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import gymnasium
import numpy as np
import torch
from torch import nn

import gravity_env


class Keeper:
    unsaved = ()

    def start(self):
        pass


@dataclass(frozen=True, slots=True)
class Key:
    row: int
    name: str


@dataclass
class Episode:
    rewards: list = field(default_factory=list)
    previous: "Episode | None" = None
    note: str | None = None


class Transition(NamedTuple):
    observation: np.ndarray
    reward: float


Renamed = namedtuple("transition", "action reward")


class Phase(enum.Enum):
    EARLY = 1
    LATE = 2


class Keys(Keeper):
    def __init__(self):
        self.table = {}

    def step(self, t):
        keys = [(t, t % 2), bytes([t, 255]), np.int64(t + 100), np.float32(t + 0.5), None, t + 0.25]
        keys += [
            Key(t, "a"),
            frozenset({t, -1}),
            Phase(1 + t % 2),
            np.str_(f"é{t}"),
            (np.uint8(t),),
        ]
        for key in keys:
            self.table[key] = self.table.get(key, 0) + t
        return [(type(key), key, value) for key, value in self.table.items()]


class DefaultDicts(Keeper):
    def __init__(self):
        width = 3
        self.q = defaultdict(lambda: np.zeros(width))
        self.nested = defaultdict(lambda: defaultdict(lambda: float(width)))
        self.later = None

    def step(self, t):
        self.q[t % 4, "x"][t % 3] += t
        self.nested[t % 2][t] += 1
        self.later = self.later or defaultdict(list)
        self.later[t].append(t)
        return repr([dict(self.q), {k: dict(v) for k, v in self.nested.items()}, dict(self.later)])


class Collections(Keeper):
    def __init__(self):
        self.counts = Counter()
        self.seen = set()
        self.recent = OrderedDict()
        self.heap = []
        self.ticket = itertools.count()
        self.grid = np.empty((2, 2), object)

    def step(self, t):
        self.counts[t % 3, b"k"] += 1
        self.seen.add((t, "s"))
        self.recent[t % 3] = t
        self.recent.move_to_end(t % 3, last=t % 2)
        heapq.heappush(self.heap, (t % 2, next(self.ticket), Episode([t])))
        self.grid[t % 2, 1] = [t]
        parts = [self.counts.most_common(), sorted(self.seen), self.recent, self.heap, self.grid]
        return repr(parts)


class TextAndNone(Keeper):
    def __init__(self):
        self.phase = "early"
        self.pending = 5
        self.log = ["begun"]
        self.warming_up = True

    def step(self, t):
        if t == 1:
            self.phase, self.pending = "late", None
            del self.warming_up
        self.log.append(f"{self.phase} {t}")
        return self.phase, self.pending, list(self.log), hasattr(self, "warming_up")


class Records(Keeper):
    def __init__(self):
        self.Local = namedtuple("Local", "t")
        self.memory = deque(maxlen=7)
        self.episodes = []

    def step(self, t):
        self.memory += [Transition(np.full(2, t), t / 2), Renamed(t, 1), self.Local(t)]
        self.memory.append(Episode([t], note=f"{t}"))
        self.episodes.append(Episode([t], self.episodes[-1] if self.episodes else None))
        return repr([self.memory, self.episodes])


class MadeLater(Keeper):
    def step(self, t):
        if t == 0:
            self.rng = np.random.default_rng(1)
            self.others = [random.Random(2), np.random.RandomState(3), torch.Generator()]
            self.bag = SimpleNamespace(total=Fraction(1, 3), path=Path("a"), z=1j, span=range(2))
            self.arrays = [np.array(["a", "bc"]), np.zeros(2, "i2,f4"), np.zeros((0, 2), complex)]
            self.half = torch.ones(2, dtype=torch.bfloat16)
            self.act = functools.partial(np.add, 2)
            self.rate = lambda x, scale=2: scale * x + t + len(self.arrays)
        self.bag.total += t
        self.half = self.half * 1.5
        draws = [self.others[0].random(), self.others[1].rand(), self.rng.random()]
        draws += [torch.rand(1, generator=self.others[2]), self.rng.spawn(1)[0].random()]
        return repr([draws, self.bag, self.arrays, self.half, self.act(t), self.rate(t)])


class MadeAtStart(Keeper):
    def __init__(self):
        self.slots = [None, None]

    def start(self):
        self.slots[1] = {"name": "second", "scale": lambda x: 2 * x, "total": 0}
        if not hasattr(self, "guarded"):
            self.guarded = SimpleNamespace(name="guarded", items=[])
        self.count = 0

    def step(self, t):
        self.slots[1]["total"] += self.slots[1]["scale"](t)
        self.guarded.items.append(t)
        self.count += 1
        return repr([self.slots[1]["name"], self.slots[1]["total"], self.guarded, self.count])


class Shared(Keeper):
    def __init__(self):
        self.current = None
        self.first = self.second = np.zeros(2)
        self.rows = np.zeros((3, 2))
        self.row = self.rows[0]
        self.left, self.right = [0], [10]
        self.by_name = {}
        self.add = self.left.append

    def step(self, t):
        if t == 0:
            self.second = np.ones(2)
            self.row = self.rows[2]
            self.current = self.by_name["a"] = Episode()
            self.current.previous = self.current
            self.current.note = self
        self.left, self.right = self.right, self.left
        self.add(t)
        self.first += 1
        self.row += t
        self.current.rewards.append(t)
        is_whole = self.by_name["a"].previous is self.current and self.current.note is self
        parts = [self.first, self.second, self.rows, self.left, self.right]
        return is_whole, repr([*parts, self.by_name["a"].rewards])


class InClassAndClosure(Keeper):
    table = {}

    def __init__(self):
        self.table.clear()  # as in a new process
        total = 0

        def add(t):
            nonlocal total
            total += t
            return total

        self.add = add

    def step(self, t):
        self.table[t] = self.add(t)
        return dict(self.table)


class Annealed(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3), nn.Tanh())
        self.memory = nn.LSTM(3, 1)
        self.temperature = 1.0

    def forward(self, x):
        self.temperature *= 0.9
        return self.memory(self.body(x))[0].sum() / self.temperature


class Networks(Keeper):
    def __init__(self):
        torch.manual_seed(0)
        self.best = None
        self.network = Annealed()
        self.optimizer = torch.optim.Adam(self.network.parameters(), 0.1)
        self.scheduler = torch.optim.lr_scheduler.ExponentialLR(self.optimizer, 0.8)
        self.weights = self.network.state_dict()
        self.pool = []

    def step(self, t):
        if t == 0:
            self.extra = nn.Linear(2, 1)
            self.extra_optimizer = torch.optim.SGD(self.extra.parameters(), 0.1, momentum=0.9)
        if t == 1:
            self.best = self.network
            self.weights = copy.deepcopy(self.network.state_dict())
            self.network.body[0].bias.requires_grad_(False)
        x = torch.arange(8.0).reshape(4, 2) ** 0.5
        self.loss = self.network(x) + self.extra(x).sum()
        self.loss.backward()
        if t % 2:  # so that a save falls between two gradients
            for optimizer in (self.optimizer, self.extra_optimizer):
                optimizer.step()
                optimizer.zero_grad()
            self.scheduler.step()
        self.pool.append(copy.deepcopy(self.network))
        outputs = [member(x).item() for member in self.pool]
        return self.loss.item(), outputs, self.weights["body.0.weight"].tolist()


class Lazy(Keeper):
    def __init__(self):
        self.network = nn.Sequential(nn.LazyLinear(1))
        self.optimizer = torch.optim.Adam(self.network.parameters())
        self.locks = None

    def step(self, t):
        torch.manual_seed(0)
        self.locks = self.locks or (threading.Lock(), threading.Lock())
        with self.locks[1]:
            (output := self.network(torch.ones(2))).backward()
        self.optimizer.step()
        return output.item()


class Tally(gravity_env.Agent):
    def __init__(self, game):
        super().__init__(game)
        self.calls = 0

    def choose(self, states, keys):
        self.calls += 1
        return states.action_mask.argmax(axis=1)


class Games(Keeper):
    def __init__(self):
        self.game = gravity_env.load_game("miniature")
        self.agent = Tally(self.game)
        self.bot = gravity_env.make_bot("random", self.game, seed=0)
        self.batch = self.game.batch(2, 0)
        self.unused = self.game.batch(2, 1)
        self.env = gymnasium.make("gravity_env/GainingGravity-v0", game="miniature")
        self.env.reset(seed=0)
        self.env.action_space.seed(0)
        self.visits = Counter()

    def step(self, t):
        self.states = self.batch.states
        self.visits.update(self.states)
        self.batch.step([self.agent.act(self.states[0]), self.bot.act(self.states[1])])
        observation, info = self.env.reset()
        is_over = False
        while not is_over:
            action = self.env.action_space.sample(info["action_mask"])
            observation, _, won, cut, info = self.env.step(action)
            is_over = won or cut
        first_games = self.unused.reset().observation.tolist() if t == 4 else None
        return dict(self.visits), self.agent.calls, observation.tolist(), first_games


class Decides:
    def __init__(self):
        self.table = {}
        self.source = (t for t in range(100))

    def state_dict(self):
        return {"table": self.table, "marks": {Key(1, "a")}}

    def load_state_dict(self, state):
        assert state["marks"] == {Key(1, "a")}
        self.table.clear()
        self.table.update(state["table"])


class OwnStateDict(Keeper):
    def __init__(self):
        self.part = Decides()

    def step(self, t):
        next(self.part.source)
        self.part.table[t, b"x"] = deque([Episode([t])])
        return repr(self.part.table)
