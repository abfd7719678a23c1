"""The replies of an agent that answers in words, which are counted and saved for another try."""

import json
import os
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from gravity_env.errors import InputError, brief
from gravity_env.storage.files import errors_naming, new_file, writing
from gravity_env.storage.formats import Format

FORMAT = Format("transcript")


@dataclass
class ReplyCounts:
    """How well an agent that answers in words kept to the notation."""

    replies: int = 0  # retries included
    invalid_replies: int = 0  # those that named no single legal move
    random_moves: int = 0  # the decisions that got no valid reply, and so a random legal move

    def __add__(self, other: Self) -> "ReplyCounts":
        return ReplyCounts(*map(int.__add__, astuple(self), astuple(other)))

    def __sub__(self, other: Self) -> "ReplyCounts":
        return ReplyCounts(*map(int.__sub__, astuple(self), astuple(other)))


class Exchange(NamedTuple):
    """A reply, with what was asked."""

    question: str  # a digest of the prompt and of the decision's key
    position: dict[str, Any]
    reply: str


class ReplyLog:
    """One agent's replies. The agent's copies share the log.

    A *run* is one call of `evaluate`, `grade`, `examine` or `tournament`. The same call asks the
    same questions again, so the replies of a run that failed are kept for the next run, which takes
    each of them once. The replies in the file `transcript` are kept likewise, and new ones are
    appended to it.
    """

    def __init__(self, transcript: str | Path | None = None):
        self.counts = ReplyCounts()
        self._kept: defaultdict[str, deque[str]] = defaultdict(deque)
        self._of_this_run: list[tuple[str, str]] | None = None
        self._path = None if transcript is None else Path(os.path.expanduser(transcript))
        if self._path is None:
            return

        if self._path.is_file() and self._path.stat().st_size:
            for question, reply in _read_transcript(self._path):
                self._kept[question].append(reply)
        else:
            path = self._path if self._path.is_file() else new_file(self._path)
            with writing(path) as file:
                file.write(json.dumps(FORMAT.header) + "\n")

    def take(self, question: str) -> str | None:
        """Use up a kept reply to this question. Returns None if there is none."""
        if not self._kept.get(question):
            return None
        reply = self._kept[question].popleft()
        self._note(question, reply)
        return reply

    def add(self, exchanges: list[Exchange]) -> None:
        """Note some new replies, and append them to the transcript if there is one."""
        for exchange in exchanges:
            self._note(exchange.question, exchange.reply)
        if self._path is not None:
            lines = "".join(json.dumps(exchange._asdict()) + "\n" for exchange in exchanges)
            with errors_naming(self._path), self._path.open("a", encoding="utf-8") as file:
                file.write(lines)

    @contextmanager
    def run(self) -> Iterator[None]:
        """Surround one run. If it fails, the replies that it used are kept for the next."""
        used = self._of_this_run = []
        try:
            yield
        except BaseException:
            for question, reply in reversed(used):
                self._kept[question].appendleft(reply)
            raise
        finally:
            self._of_this_run = None

    def _note(self, question: str, reply: str) -> None:
        if self._of_this_run is not None:
            self._of_this_run.append((question, reply))


def _read_transcript(path: Path) -> list[tuple[str, str]]:
    """Each question with its reply. A last line that a crash cut short is taken off the file."""
    exchanges = []
    with path.open("rb+") as file:
        for number, line in enumerate(iter(file.readline, b""), 1):
            is_whole = line.endswith(b"\n")
            try:
                data = json.loads(line.decode("utf-8-sig")) if line.strip() else None
            except (ValueError, RecursionError):
                if number > 1 and not is_whole:
                    file.truncate(file.tell() - len(line))
                    break
                raise InputError(
                    f"{path}, line {number}: a transcript has a JSON object on each line, in "
                    f"UTF-8, and this is {brief(line)}."
                ) from None

            if number == 1:
                FORMAT.upgraded(data, str(path))  # checks the header
            elif data is not None:
                exchanges.append(_question_and_reply(data, f"{path}, line {number}"))
            if not is_whole:
                file.write(b"\n")
    return exchanges


def _question_and_reply(data: object, where: str) -> tuple[str, str]:
    if isinstance(data, dict):
        question, reply = data.get("question"), data.get("reply")
        if isinstance(question, str) and isinstance(reply, str):
            return question, reply
    raise InputError(f'{where}: expected "question" and "reply" as text, not {brief(data)}.')
