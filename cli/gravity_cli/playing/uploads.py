"""A record file that the page has uploaded. It is sent once, and its games are opened singly."""

import io
import re
import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gravity_cli.playing.failures import ExplainedError
from gravity_cli.playing.runs import labels
from gravity_cli.playing.session import HUMAN
from gravity_cli.playing.telling import outcome, player_labels
from gravity_env import InputError
from gravity_env.records.replay import RecordedGame, read_games, read_summaries

PAGE_SIZE = 50  # games on one page of the list


class Upload:
    """An uploaded record, held in memory, with a summary of each of its games."""

    def __init__(self, data: bytes, name: str):
        self.id = secrets.token_urlsafe(12)
        self._data = data
        self._name = name
        with self._reading() as file:
            self.summaries = read_summaries(file, name)

    def game(self, number: int) -> RecordedGame:
        """Read the game `number`, counted from 1, and check every move."""
        if not 1 <= number <= len(self.summaries):
            raise InputError(
                f"{self._name} has no game {number}: it holds {len(self.summaries):,}."
            )
        with self._reading() as file:
            return next(read_games(file, self._name, only=number))

    def listing(self, first: int) -> dict[str, Any]:
        """Each agent's wins, and the page of the list that starts at game number `first`."""
        names = list({seat.name for summary in self.summaries for seat in summary.agents})
        label_of = dict(zip(names, labels(names), strict=True))

        page = self.summaries[first - 1 : first - 1 + PAGE_SIZE]
        rows = []
        for number, summary in enumerate(page, first):
            seated = [seat.name for seat in summary.agents]
            result = outcome(summary.winner, summary.finished)
            rows.append(
                {
                    "number": number,
                    "players": player_labels(seated, [label_of[name] for name in seated], HUMAN),
                    "winner": summary.winner,
                    "result": f"{result} ({summary.reason})" if summary.reason else result,
                    "finished": summary.finished,
                }
            )
        return {
            "id": self.id,
            "name": self._name,
            "games": len(self.summaries),
            "shares": self._shares(label_of),
            "first": first,
            "page": PAGE_SIZE,
            "rows": rows,
        }

    def _shares(self, label_of: dict[str, str]) -> list[dict[str, Any]]:
        """Each agent's wins, and the seats that it took in finished games. The best comes first."""
        seats = Counter[str]()
        wins = Counter[str]()
        for summary in self.summaries:
            if summary.finished:
                seats.update(seat.name for seat in summary.agents)
            if summary.winner is not None:
                wins[summary.agents[summary.winner].name] += 1
        ranked = sorted(seats, key=lambda name: -wins[name] / seats[name])
        return [
            {"agent": label_of[name], "wins": wins[name], "seats": seats[name]} for name in ranked
        ]

    @contextmanager
    def _reading(self) -> Iterator[io.BytesIO]:
        """Open the record as a file, and explain the reader's errors to a player.

        The reader's own message, which speaks of JSON and keys, is kept as the error's detail.
        """
        try:
            yield io.BytesIO(self._data)
        except InputError as error:
            line, _, problem = str(error).removeprefix(f"{self._name}, line ").partition(": ")
            is_malformed = re.match("expected|this is no|the line|the record is cut", problem)
            if line != "1":
                plain = f"{self._name} is damaged or cut short at line {line}. Record it again."
            elif is_malformed:
                plain = (
                    f"{self._name} is no game record: line 1 is not a record's header. Choose a "
                    "file from Save record, or from gravity evaluate --record."
                )
            else:
                raise  # the header names rules that this server lacks, which the message explains
            raise ExplainedError(plain, str(error)) from None
