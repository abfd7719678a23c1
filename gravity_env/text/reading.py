"""`parse`: the move that a reply settles on.

The game finds the moves that the reply names. Each is replaced by a sign, so that the rest of this
file reads only the English around them, sentence by sentence. A sentence may *declare* a move, more
or less firmly. Wherever two moves remain possible, there is no answer.
"""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from gravity_env.errors import InputError, brief
from gravity_env.games.state import State
from gravity_env.games.wording import folded
from gravity_env.text.prompts import moves

MAX_READ = 200_000  # characters, from the end of a reply
CONTEXT = 80  # characters on each side of a move, in which it can be refused or hedged

MOVE = "\x00"  # stands for a move
REFUSED = "\x01"  # stands for a move that is named only to be turned down

# What is no part of the reply's words.
_END_OF_THOUGHT = re.compile(r"</(?:think|thinking|thought|reasoning)>", re.IGNORECASE)
_START_OF_THOUGHT = re.compile(r"<(?:think|thinking|thought|reasoning)>", re.IGNORECASE)
_MARKUP = [
    (re.compile(pattern, re.IGNORECASE | re.MULTILINE), replacement)
    for pattern, replacement in (
        (r"\r\n?|[\v\f\x85\u2028\u2029]", "\n"),
        (r"[\x00-\x08]", " "),
        (r"~~[^~\n]{1,200}~~", " "),  # struck out
        (r"```[a-z]{1,20}$", ""),  # the language of a code block
        (r"^[ \t]{0,8}(?:[-*+\u2022]|\d{1,3}[.)]|[a-h]\))[ \t]+", "- "),  # the item of a list
        (r"\\boxed|<(?:final_answer|answer|move)>", " final answer: "),
        (r"</?(?:b|i|u|em|strong|code)>|\\(?:text|math)[a-z]{0,4}", " "),
        (r"</\w{1,20}>|<(?:p|li|br ?/?)>|<\|\w{1,30}\|>", "\n"),
        (r"\\[()\[\]]|[\\$#<>{}\[\]]", " "),
    )
]

# What the words beside one move say of it.
_REFUSED_BEFORE = re.compile(
    r"(?:(?:\b(?:not|never|cannot|avoid(?:ing)?|reject|rule out)|n't)"
    r"(?: (?:think|believe)(?: that)? (?:i|i'll|i'd|we))?"
    r"(?: (?!(?:so|but|and|then|because|i|i'll|we|see that) )[\w']+){0,5}"
    r"|\b(?:instead of|than|over|unlike|compared (?:to|with))(?: \w+ing)?(?: the)?) $"
)
_REFUSED_AFTER = re.compile(
    r" (?:(?:is|was|seems|looks|would be)(?: \w+ly| too| much)? "
    r"(?:illegal|invalid|impossible|bad|worse|weaker|wrong|risky|a mistake|a blunder)"
    r"|(?:is not|isn't) (?:legal|valid|allowed|possible|available|good)|loses)\b"
)
_HEDGED_BEFORE = re.compile(r"(?:\bor(?: maybe| perhaps| possibly)?(?: the)? |/ ?)$")
_HEDGED_AFTER = re.compile(r"[ ,(\n]{0,3}(?:or\b|/)")

# How lines and sentences hang together.
_BARE_LINE = re.compile(rf"(?:- )?{MOVE}[.,]?")
_LEADS_ON = re.compile(r"(?:[:,=]|\b(?:is|and|or)|^(?:my )?(?:final )?(?:answer|move))$")
_CHANGE_OF_MIND = (
    r"(?:(?:no|hmm+|oh|but),? )?(?:wait|actually|oops|sorry|correction|scratch that|hold on"
    r"|on second thoughts?|on reflection|i changed? my mind|let me reconsider)\b"
)
_SENTENCE_BREAK = re.compile(rf"\n|(?<=[.!?;]) |(?<=[,(-]) ?(?={_CHANGE_OF_MIND})")
_CHANGES_MIND = re.compile(rf"^(?:{_CHANGE_OF_MIND}|no\b[,.!]|or\b)|\binstead\b(?! of)")

# What declares a move.
_NOUN = r"(?:answer|move|choice|decision|leg|action|pick|play)"
_VERB = r"(?:choose|pick|play|select|take|make|move|use|prefer|go with|go for|go|opt for|settle on)"
_FINAL = re.compile(rf"\bfinal {_NOUN}(?: ?[:=-]| is\b| w(?:ill|ould) be\b|(?= {MOVE}))")
_LABEL = re.compile(rf"\b{_NOUN} ?[:=]")
_CHOICE = re.compile(
    rf"(?:\b(?:i|we)(?:'ll|'d| will| shall| would| should|'m going to| am going to)?"
    rf"(?: \w+ly| therefore| now| just)?"
    rf" (?:{_VERB}|chose|recommend|(?:choose|decided?) (?:to \w+|on))"
    rf"|\blet's {_VERB}|\b(?:i'm|i am) (?:going with|playing|choosing|taking)"
    r"|^going with|\b(?:i|but) (?:went with|settled on)"
    rf"|\b(?:my|the|best|strongest|optimal|correct|chosen) (?:{_NOUN}|option)(?: here)? "
    rf"(?:is|w(?:ill|ould) be)(?: to {_VERB})?)"
    rf"[ :]{{1,3}}(?:is )?(?:the )?(?:{_NOUN} )?(?={MOVE})"
)
_PRAISE = re.compile(
    rf"(?={MOVE} (?:it is\b|(?:is|seems|looks)(?: \w+ly| much)? (?:the |my )?"
    rf"(?:best|better|strongest|optimal|right|correct|{_NOUN})\b(?! (?:for|if|only|when)\b)))"
)
_ALONE = re.compile(
    rf"(?:^(?:(?:ok|okay|so|no|hmm+|{_CHANGE_OF_MIND}|{_VERB})[ ,:-]{{1,3}}){{0,3}}"
    rf"|(?:\b(?:so|therefore|thus|hence)|{REFUSED},? but)[ ,:]{{1,3}}(?:{_VERB} )?)"
    rf"(?={MOVE}(?: instead)?(?:,? (?:not|rather than|instead of) {REFUSED})?[ .!]{{0,4}}$)"
)
# Words before a declaration that make it a supposition, or one about another move than this.
_ELSEWHERE = re.compile(
    rf"\b(?:if|suppose|unless|whether|maybe|perhaps|later|afterwards|after (?:that|{MOVE})"
    r"|for (?:the|my|our) (?:rival|opponent)s?"
    r"|(?:next|second) (?:turn|round|leg|move|die))\b|^(?:then|next)\b|(?:\btheir|\w's) $"
)
# Words before a label that leave it the reply's own. Any other word may make it another move's, as
# in "Rejected move:".
_OWN_LABEL = re.compile(
    r"(?:^|[^\w' ] ?)"
    r"(?:(?:so|and|but|here|is|my|our|the|best|optimal|correct|chosen|selected|recommended) )*$"
)
_SUPPOSITION = re.compile(r"(?:- )?(?:if|suppose|unless)\b")
# Words after a declared move that end the answer, and begin its reasons or what comes next.
_END_OF_ANSWER = re.compile(
    rf"\b(?:because|since|which|so|then|followed by|as (?:it|this|that))\b| as (?={MOVE})"
    rf"|, as |\w ?:|[(-] ?(?!or\b)(?:{MOVE} )?[a-z]"
)
# A sentence that names a move without putting it forward.
_IN_PASSING = re.compile(rf"{MOVE} (?:would|could|might)\b|\b(?:rival|opponent|they|their)\b")


class Firmness(IntEnum):
    """How firmly a sentence declares a move."""

    ALONE = 1  # the move is all that it says
    PRAISED = 2  # "X is best"
    CHOSEN = 3  # "I choose X"
    LABELLED = 4  # "Move: X"
    FINAL = 5  # "Final answer: X"


_CUES = {
    Firmness.FINAL: _FINAL,
    Firmness.LABELLED: _LABEL,
    Firmness.CHOSEN: _CHOICE,
    Firmness.PRAISED: _PRAISE,
    Firmness.ALONE: _ALONE,
}


class Sentence(NamedTuple):
    """A sentence of a reply, and the moves that it names."""

    number: int
    text: str  # with a sign in place of each move
    named: list[str | None]  # the notation for each MOVE; `None` for one that is unclear or hedged
    refused: list[str | None]  # and for each REFUSED


class Declaration(NamedTuple):
    """Words that put a move forward as the answer, and the number of their sentence."""

    firmness: Firmness
    sentence: int
    notation: str | None  # `None` if it declares no move, or several


def parse(state: State, reply: str) -> int | None:
    """The legal action that a reply settles on, or `None` if it settles on no single one.

    A reply may weigh several moves, as long as it then declares one, as in "Move: ..." or
    "I choose ...". If that move is illegal, no other takes its place.

    >>> state = load_game("short").initial_state().sample_chance(0)
    >>> parse(state, "Green d6 yellow d4 is slow.\\n**Move:** `green d8, yellow d6`")
    5
    >>> print(parse(state, "Move: green d6 yellow d4 or green d8 yellow d6"))
    None
    """
    actions = {notation: action for action, notation in moves(state).items()}
    if not isinstance(reply, str):
        raise InputError(f"A reply must be text, not {brief(reply)}.")
    if not actions:
        return None
    spoken = _without_thoughts(reply)
    sentences = list(_sentences(state, _without_markup(spoken[-MAX_READ:])))
    declarations = _standing_declarations(sentences)
    if declarations:
        notation = _concluding_move(declarations, len(sentences) - 1)
    elif len(spoken) > MAX_READ:  # the part that was not read may name another move
        notation = None
    else:
        notation = _only_move(sentences)
    return None if notation is None else actions.get(notation)


def _without_thoughts(reply: str) -> str:
    """What follows a reasoning model's thoughts. One that never ends them has not answered."""
    return _START_OF_THOUGHT.split(_END_OF_THOUGHT.split(reply)[-1], maxsplit=1)[0]


def _without_markup(reply: str) -> str:
    for pattern, replacement in _MARKUP:
        reply = pattern.sub(replacement, reply)
    return "\n".join(line.strip() for line in folded(reply).split("\n") if line.strip())


def _sentences(state: State, text: str) -> Iterator[Sentence]:
    """The sentences of `text`, with MOVE or REFUSED in place of each move."""
    pieces = []
    notations: dict[str, list[str | None]] = {MOVE: [], REFUSED: []}
    done = 0
    for start, end, notation in state.game.wording.find_moves(state, text):
        before = text[max(done, start - CONTEXT) : start]
        after = text[end : end + CONTEXT]
        is_refused = _REFUSED_BEFORE.search(before) or _REFUSED_AFTER.match(after)
        is_hedged = _HEDGED_BEFORE.search(before) or _HEDGED_AFTER.match(after)
        sign = REFUSED if is_refused else MOVE
        notations[sign].append(None if is_hedged else notation)
        pieces += [text[done:start], sign]
        done = end
    signed = _with_lines_joined("".join([*pieces, text[done:]]))

    named, refused = iter(notations[MOVE]), iter(notations[REFUSED])
    parts = (part.strip() for part in _SENTENCE_BREAK.split(signed))
    for number, part in enumerate(filter(None, parts)):
        yield Sentence(
            number,
            part,
            named=[next(named) for _ in range(part.count(MOVE))],
            refused=[next(refused) for _ in range(part.count(REFUSED))],
        )


def _with_lines_joined(text: str) -> str:
    """Join a move to the line that leads up to it, and a list of bare moves into one sentence."""
    pieces: list[str] = []
    previous = ""
    for line in text.split("\n"):
        if _BARE_LINE.fullmatch(line) and _BARE_LINE.fullmatch(previous):
            pieces[-1] = pieces[-1].rstrip(".")
            pieces.append(f", {MOVE}")
        elif MOVE in line[:20] and _LEADS_ON.search(previous[-CONTEXT:]):
            has_mark = previous[-1] in ":,="
            pieces.append(f"{'' if has_mark else ':'} {line.removeprefix('- ')}")
        else:
            pieces.append(f"\n{line}")
        previous = line
    return "".join(pieces)


def _standing_declarations(sentences: list[Sentence]) -> list[Declaration]:
    """The declarations that the reply has not taken back by its end."""
    standing: list[Declaration] = []
    has_changed_its_mind = False
    for sentence in sentences:
        if _CHANGES_MIND.search(sentence.text):
            has_changed_its_mind = True
        if declared := list(_declarations(sentence)):
            if has_changed_its_mind or (standing and standing[-1].notation is None):
                standing = []
            standing += declared
            has_changed_its_mind = False
        elif standing and _casts_doubt(sentence, standing[-1], has_changed_its_mind):
            standing = [Declaration(Firmness.ALONE, sentence.number, None)]
    return standing


def _declarations(sentence: Sentence) -> Iterator[Declaration]:
    """A sentence's declarations, of the firmest kind that it has."""
    text = sentence.text
    for firmness, pattern in _CUES.items():
        cues = [cue for cue in pattern.finditer(text) if _is_real_declaration(cue, firmness)]
        for cue, next_cue in zip(cues, [*cues[1:], None], strict=False):
            answer = text[cue.end() : next_cue.start() if next_cue else None]
            if MOVE in answer:
                first = answer.index(MOVE)
                reasons = _END_OF_ANSWER.search(answer, first + 1)
                count = answer.count(MOVE, 0, reasons.start() if reasons else None)
                earlier = text.count(MOVE, 0, cue.end())
                meant = set(sentence.named[earlier : earlier + count])
                yield Declaration(firmness, sentence.number, _the_one(meant))
            elif next_cue is None:
                yield Declaration(firmness, sentence.number, None)
        if cues:
            return


def _is_real_declaration(cue: re.Match[str], firmness: Firmness) -> bool:
    """Whether some words declare this move, and do not just ask, suppose, or speak of another."""
    before = cue.string[max(0, cue.start() - CONTEXT) : cue.start()]
    if firmness is Firmness.FINAL:
        return True
    if firmness is Firmness.LABELLED:
        has_move = cue.string.find(MOVE, cue.end(), cue.end() + 2 * CONTEXT) >= 0
        if not has_move:
            return before in ("", "my ")
        return bool(_OWN_LABEL.search(before)) and not _SUPPOSITION.match(cue.string)
    return not (cue.string.endswith("?") or _ELSEWHERE.search(before))


def _casts_doubt(sentence: Sentence, declared: Declaration, has_changed_its_mind: bool) -> bool:
    """Whether a later sentence, which declares nothing itself, unsettles a declaration."""
    names_another = any(notation != declared.notation for notation in sentence.named)
    if has_changed_its_mind:
        return names_another or declared.notation in sentence.refused
    if declared.firmness >= Firmness.LABELLED:
        return False
    return names_another and not (
        _IN_PASSING.search(sentence.text) or _ELSEWHERE.search(sentence.text)
    )


def _concluding_move(declarations: list[Declaration], last_sentence: int) -> str | None:
    """The move of the last declaration, unless one of another move weighs as much."""
    last = declarations[-1]
    for other in declarations:
        if other.notation == last.notation or other.firmness < last.firmness:
            continue
        # Among equals, one that ends the reply is its conclusion, unless it just ends a list.
        concludes = last.sentence == last_sentence and last.sentence > other.sentence + 1
        if other.firmness > last.firmness or not concludes:
            return None
    return last.notation


def _only_move(sentences: list[Sentence]) -> str | None:
    """The move of a reply that declares none, if it names no other and does not refuse it."""
    if any(sentence.refused for sentence in sentences):
        return None
    return _the_one({notation for sentence in sentences for notation in sentence.named})


def _the_one(notations: set[str | None]) -> str | None:
    """The only notation in the set, or `None` if there are more or fewer."""
    return next(iter(notations)) if len(notations) == 1 else None
