"""`TextAgent`: any function from prompts to replies, as an agent."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gravity_env.agents.agent import Agent, sample
from gravity_env.agents.replies import Exchange, ReplyLog
from gravity_env.engine.interface import Array
from gravity_env.errors import AgentError, InputError, brief, whole_number
from gravity_env.games import as_game
from gravity_env.games.game import Game
from gravity_env.games.state import State, States
from gravity_env.text.prompts import HOW_TO_ANSWER, prompt
from gravity_env.text.reading import parse

MAX_RETRIES = 100
QUOTED = 200  # the characters, from the end of an invalid reply, that a retry shows


class _Question(NamedTuple):
    """A prompt for one decision. Its `digest` finds a reply that was kept."""

    state: State
    key: int
    prompt: str

    @property
    def digest(self) -> str:
        text = f"{self.key}\n{self.prompt}"
        return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]


class TextAgent(Agent):
    """An agent that is asked in words, such as a language model.

    A decision with one legal move is not asked. If `ask` raises, an `AgentError` names the
    position, and the agent keeps the replies so far: the same call of `evaluate`, `grade` or
    `examine` then asks only for the rest.

    >>> agent = TextAgent("short", lambda prompts: ["I resign." for _ in prompts], retries=1)
    >>> examine(agent, positions=read_positions("exam", "short")[:10]).replies
    {'TextAgent': ReplyCounts(replies=20, invalid_replies=20, random_moves=10)}

    Args:
        ask: takes a list of prompts, and returns a reply for each. `None` is an invalid reply.
        retries: how often to ask again after an invalid reply. Then a random legal move is played,
            which the seed of the games decides.
        list_moves: whether the prompts list the legal moves.
        transcript: a file to which every reply is added as it comes. An agent that is made with
            this file takes the replies in it before it asks, so give each model a file of its own.
        seed: for the random moves of `act` and `act_batch`.
    """

    slow = True
    reply_log: ReplyLog

    def __init__(
        self,
        game: Game | str,
        ask: Callable[[list[str]], Sequence[str | None]],
        *,
        retries: int = 0,
        list_moves: bool = False,
        transcript: str | Path | None = None,
        name: str | None = None,
        seed: int | None = None,
    ):
        super().__init__(as_game(game, {}), name, seed)
        if not callable(ask):
            raise InputError(f"ask must be a function from prompts to replies, not {brief(ask)}.")
        self.ask = ask
        self.retries = whole_number("retries", retries, 0, MAX_RETRIES)
        self.list_moves = bool(list_moves)
        self.reply_log = ReplyLog(transcript)

    @property
    def invalid_replies(self) -> int:
        """How many replies, since the agent was made, named no single legal move."""
        return self.reply_log.counts.invalid_replies

    def choose(self, states: States, keys: Array) -> Array:
        counts = self.reply_log.counts
        legal = states.action_mask
        actions = sample(legal, keys)  # what is played where no valid reply comes
        prompts = {
            row: prompt(states[row], list_moves=self.list_moves)
            for row in range(len(states))
            if legal[row].sum() > 1
        }
        waiting = dict(prompts)
        for _ in range(1 + self.retries):
            questions = [_Question(states[row], int(keys[row]), waiting[row]) for row in waiting]
            for row, reply in zip(list(waiting), self._replies(questions), strict=True):
                counts.replies += 1
                action = parse(states[row], reply)
                if action is None:
                    counts.invalid_replies += 1
                    waiting[row] = _asked_again(prompts[row], reply)
                else:
                    actions[row] = action
                    del waiting[row]
        counts.random_moves += len(waiting)
        return actions

    def _replies(self, questions: list[_Question]) -> list[str]:
        """The reply to each question: one that was kept, or else a new one."""
        kept = [self.reply_log.take(question.digest) for question in questions]
        unanswered = [one for one, reply in zip(questions, kept, strict=True) if reply is None]
        new = iter(self._asked(unanswered) if unanswered else ())
        return [next(new) if reply is None else reply for reply in kept]

    def _asked(self, questions: list[_Question]) -> list[str]:
        """New replies from `ask`, which are also added to the log."""
        try:
            given = self.ask([question.prompt for question in questions])
            if isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping):
                given = list(given)
        except Exception as error:
            if len(questions) == 1:
                raise self.raised(error, questions[0].state) from error

            # Ask again by halves, which raises if one position is at fault.
            middle = len(questions) // 2
            self._asked(questions[:middle])
            self._asked(questions[middle:])
            raise AgentError(
                f"Agent {self.name!r}: ask raised {brief(error)} for {len(questions)} prompts "
                "at once, and then answered each half of them."
            ) from error
        replies = self._checked(given, questions)
        self.reply_log.add(
            [
                Exchange(question.digest, question.state.to_dict(), reply)
                for question, reply in zip(questions, replies, strict=True)
            ]
        )
        return replies

    def _checked(self, given: object, questions: list[_Question]) -> list[str]:
        if not isinstance(given, list) or len(given) != len(questions):
            raise AgentError(
                f"Agent {self.name!r}: ask must return a list with a reply for each of its "
                f"{len(questions)} prompts, and it returned {brief(given)}."
            )
        for reply, question in zip(given, questions, strict=True):
            if not isinstance(reply, str | None):
                raise self.fault(f"replied {brief(reply)}, which is no text,", question.state)
        return [reply or "" for reply in given]


def _asked_again(first_prompt: str, reply: str) -> str:
    """The prompt of a retry. It quotes the reply, or a model that never varies would repeat it."""
    ending = " ".join(reply[-QUOTED:].split())
    complaint = f'Your last reply did not name exactly one legal move. It ended: "{ending}"'
    return f"{first_prompt}\n\n{complaint}\n\n{HOW_TO_ANSWER}"
