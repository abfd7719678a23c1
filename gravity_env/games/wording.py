"""`Wording`: a game for a player who can only read and write, such as a language model."""

import json
import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import NamedTuple

from gravity_env.games.state import State

_FOLDED_MARKS = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-")  # dashes, and the minus sign
    | dict.fromkeys("\u2018\u2019", "'")
    | dict.fromkeys('_"\u201c\u201d\u00ab\u00bb', " ")
    | dict.fromkeys("*`\u00ad\u200b\u200c\u200d\u2060\ufeff", "")  # emphasis, and what is invisible
)
_QUOTE = re.compile(r"(?<!\w)'|'(?!\w)")  # a single quote that is no apostrophe within a word
_SPACES = re.compile(r"[^\S\n]+")  # any white space but a line break
# A number, a word, any other sign but a dash, or a minus sign before a digit.
_TOKEN = re.compile(r"\d+|[^\W\d]+|[^\s-]|-(?=\d)")


class Mention(NamedTuple):
    """A place in some text that names a move, whether or not the move is legal."""

    start: int
    end: int
    notation: str | None  # as `Wording.notation` writes it; `None` if it could be several moves


class Wording:
    """A game's part of a prompt, and its notation. The defaults fit any game.

    Every method gets a decision. None of them should tell what a move would lead to.
    """

    def rules(self, state: State) -> list[str]:
        """The rules, a paragraph each. By default, the game's docstring and its options."""
        game = state.game
        options = [f"{name} = {json.dumps(value)}" for name, value in game.options_dict().items()]
        if not options:
            return game.rules_in_brief()
        return [*game.rules_in_brief(), f"The options are: {', '.join(options)}."]

    def position(self, state: State) -> str:
        """The whole position as text. By default, each key of its plain form."""
        position = state.to_dict()
        lines = [f"{key}: {json.dumps(value)}" for key, value in position.items() if key != "legal"]
        players = f"The players count from 0, and you are player {state.current_player}."
        return "\n".join([players, *lines])

    def notation(self, state: State, action: int) -> str:
        """A few words that name a legal action, and differ from those for any other action here."""
        return f"action {action}"

    def how_to_write(self, state: State) -> str | None:
        """Instructions on writing a move. With `None`, every prompt lists the legal moves."""
        return None

    def find_moves(self, state: State, text: str) -> Iterable[Mention]:
        """Yield each move that `text` names, in order. The text has been through `folded`.

        By default this finds the notations of the legal moves, and the same with other numbers.
        """
        notations = (self.notation(state, action) for action in state.legal_actions())
        by_tokens = {tokens(notation): notation for notation in notations}
        longest_first = sorted(by_tokens, key=len, reverse=True)
        for found in re.finditer("|".join(map(_pattern, longest_first)), text):
            yield Mention(*found.span(), by_tokens.get(tokens(found[0]), found[0]))


def folded(text: str) -> str:
    """`text` in lower case, with single spaces, plain dashes, and no quotes or emphasis."""
    text = unicodedata.normalize("NFKC", text).casefold().translate(_FOLDED_MARKS)
    return _SPACES.sub(" ", _QUOTE.sub(" ", text))


def tokens(notation: str) -> tuple[str, ...]:
    """The words, numbers and signs by which a reader tells a notation from others."""
    return tuple(_TOKEN.findall(folded(notation)))


def can_be_told_apart(notations: Collection[object]) -> bool:
    """Whether all notations are text, and differ from each other in more than case and emphasis."""
    readings = {tokens(notation) for notation in notations if isinstance(notation, str)}
    return len(readings - {()}) == len(notations)


def listed(things: Iterable[object]) -> str:
    """Join things in words, as in "a, b and c"."""
    *first, last = map(str, things)
    return f"{', '.join(first)} and {last}" if first else last


def _pattern(notation: tuple[str, ...]) -> str:
    """A regular expression for a notation's tokens, with any numbers and loose spacing."""
    parts = (r"\d+" if token.isdecimal() else re.escape(token) for token in notation)
    return rf"(?<!\w){'[ #-]{0,3}?'.join(parts)}(?!\w)"
