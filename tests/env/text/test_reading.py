"""The reader finds the move that a chatty reply settles on, and never guesses between two."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gravity_env import InputError, load_game, text
from gravity_env.text.reading import MAX_READ

TRACK = {"spaces": [5, 5, 2], "heights": [0, 1, 0], "starter": 0, "mover": 0}
PREY = load_game("gaining_gravity").initial_state().sample_chance(0).to_dict()["prey"]


def draft():
    dice = {"green": [3, 6, 3], "yellow": [2, 5, 1]}
    return load_game("short").state_from_dict(TRACK | dice)


def doubles():
    dice = {"green": [0, 6, 3], "yellow": [0, 5, 1], "doubles": 2}
    return load_game("short").state_from_dict(TRACK | dice)


def leg(**options):
    """The mover is in the middle of the board, with a 3 and a 1."""
    pieces = [[{"line": 0, "column": 3}], [{"line": -5, "column": 3}]]
    position = {"pieces": pieces, "prey": PREY, "banked": [[], []], "mover": 0, "dice": [3, 1]}
    return load_game("gaining_gravity", **options).state_from_dict(position)


def sideways_leg():
    return leg(sideways=True)


def leg_of_two_pieces():
    return load_game("two_pieces").initial_state().sample_chance(0)


# In these replies A is the answer, B is another legal move, and X is an illegal one.
ANSWERS = [
    "{A}",
    "  {A}.\r\n",
    "Move: {A}",
    "**Move:** `{A}`",
    "**Move**: *{A}*!",
    "Move:\n\n```text\n{A}\n```",
    "```\n{A}\n```",
    '"{A}"',
    "\u201c{A}\u201d",
    "'{A}'",
    "> {A}",
    "Move: <{A}>",
    "Move: [{A}]<|im_end|>",
    "I think {A} looks fine here.",
    "Sure! After some thought, my move is {A}. Good luck!",
    "{A}\n{A}\n{A}",
    "Option 1: {B}\nOption 2: {A}\n\nMove: {A}",
    "1. {B} is slow.\n2. {A} is quick.\n\n### Final Answer\n{A}",
    "Legal moves:\n- {A}\n- {B}\n\nI choose {A}.",
    "* {B}\n* {A}\n\n**Move**\n{A}",
    "I could play {B}, but I will play {A}.",
    "I could play {B} or {A}. I'll go with {A}.",
    "I\u2019ll go with {A} rather than {B}.",
    "After weighing {B} and {A}, I choose {A}.",
    "{B} looks natural. To stop my rival's next threat, I pick {A} over {B}.",
    "I considered {B} but went with {A}.",
    "The move I choose is {A}, as {B} fails.",
    "First I thought of {B}. But on reflection {A}.",
    "Since I can't reach the end I play {A}",
    "It is not hard to see that {A} is best.",
    "I will play {A}. After that I will play {B}.",
    "I considered {B}, but {A} is better.",
    "{A} is better than {B}.",
    "{B} is risky, so {A}.",
    "{X} is illegal. Therefore, {A}",
    "{A}, not {B}.",
    "Not {B} but {A}.",
    "If I play {B}, my rival gains. The best move is {A}.",
    "Should I play {B}? No. I choose {A}.",
    "I won't play {B}. I choose {A} because {B} gives too much away.",
    "I choose {A}. {B} would give too much away.",
    "Let me weigh {B} against {A}.\nThe first is slow.\n\n**{A}**",
    "Move: {A}\n\nExplanation: {B} gives too much away, and {X} is no option.",
    "Move: {A} ({B} would be slower)",
    "Move: {A}, then {B}",
    "I will play {A}. Next I will play {B}.",
    "Move: {A}\nMy rival's best move: {B}",
    "Move: {A}\nIt is safe.\nRejected move: {B}",
    "Move: {A}\nIt is safe.\nOpponent move: {B}",
    "Move: {A}\nIt is safe.\nIf I were behind, my move: {B}",
    "I choose {A}. It is safe. For the opponent, the best move is {B}.",
    "{B} is slow. Here is my chosen move: {A}",
    "Move: {A}\nWhy this move: it is the fastest.",
    "Move: {B}\nWait, that gives too much away.\nMove: {A}",
    "Move: {B}\nThat gives too much away.\nMove: {A}",
    "I choose {B}, no wait, {A}.",
    "My move is {B}. Actually, I prefer {A}.",
    "Move: {B}\nOn second thought, I'll play {A} instead.",
    "Move: {B}\nFinal answer: {A}",
    "Move: {A}\nWait, let me check that. Yes, it is fine.",
    "Move: ~~{B}~~ {A}",
    "<think>Move: {B}? Or {X}.</think>\n{A}",
    "I like {B}.\n</think>\n\n{A}",
    "{B} or {A}? <answer>{A}</answer>",
    "{B} comes close. The final answer is $\\boxed{{\\text{{{A}}}}}$.",
    '{{"reason": "{B} is tempting", "move": "{A}"}}',
    '```json\n{{\n  "move": "{A}",\n  "reason": "{B} is slower"\n}}\n```',
    "Answer: let me think.\n{B} gains little.\nSo the answer is {A}",
]
NO_ANSWERS = [
    "",
    "I resign.",
    "{X}",
    "{A} or {B}",
    "Either {A} or {B}.",
    "{A} and {B}",
    "{A}, {B}",
    "{A} / {B}",
    "{A}. {B}.",
    "{A}\n{B}",
    "{A}\nor\n{B}",
    "{A} or\n{B}",
    "Options:\n{A}\n{B}",
    "Options:\n1. {A}\n2. {B}",
    "- {A} gains much\n- {B}",
    "Move: {A} or {B}",
    "Move: {A}, {B}",
    "Move: {A} (or {B})",
    "Move:\n{A}\n{B}",
    "Move: {A}\nMove: {B}",
    "Move: {A} Move: {B}",
    "1. Move: {A}\n2. Move: {B}",
    "Move: {A}\nIt gains much.\nMove: {B}\nIt gains",
    "Move: {A} if I am ahead, else {B}",
    "Move: {A}\nI choose {B}.",
    "Move: {A}. Wait, {B} may do more",
    "I choose {A}. Or maybe {B}.",
    "I choose {A} and {B}.",
    "I choose {B} as a backup, but {A} as my move",
    "I don't think that {A} is best.",
    "I choose {A}. However, {B} wins at once.",
    "I choose {A}. Wait, {A} is illegal.",
    "I could play {A}. I could also play {B}.",
    "If I choose {A}, I gain. If I choose {B}, I gain too.",
    "{A} is good. {B} is good too.",
    "{A} is bad. {B} leaves me",
    "{A} is tempting.\nMove: {X}",
    "I considered {A}. Final answer: pass",
    "{A} is tempting.\nMove: none",
    "Move: {A}\nFinal answer: {X}",
    "Not {A}.",
    "I don't think I should play {A}.",
    "Move: not {A}",
    "{A} is a mistake.",
    "<think>I choose {A}",
    "<think>I choose {A}.</think>",
]
MOVES = [
    (draft, "green d8 yellow d4", "green d10 yellow d6", "green d12 yellow d4"),
    (doubles, "shove player 2 back", "push riders forward", "shove player 0 back"),
    (leg, "forward-left 1", "back 3", "forward 5"),
    (sideways_leg, "left 1", "back-left 1", "right 6"),
]


def read(state, reply):
    return text.moves(state).get(text.parse(state, reply))


@pytest.mark.parametrize(("make_state", "one", "other", "illegal"), MOVES)
def test_chatty_replies(make_state, one, other, illegal):
    state = make_state()
    assert {one, other, illegal} & set(text.moves(state).values()) == {one, other}
    misread = []
    for first, second in ((one, other), (other, one)):
        for template in ANSWERS + NO_ANSWERS:
            reply = template.format(A=first, B=second, X=illegal)
            meant = first if template in ANSWERS else None
            if not read(state, reply) == read(state, reply.upper()) == meant:
                misread.append((reply, read(state, reply)))
    assert misread == []


SPELLINGS = {
    draft: {
        "Take the green d8 and the yellow d4": "green d8 yellow d4",
        "yellow d4, green d8": "green d8 yellow d4",
        "d8 green + d4 yellow": "green d8 yellow d4",
        "green d8 (6) and yellow d4 (2)": "green d8 yellow d4",
        "green d8 showing 6 with yellow d4 showing 2": "green d8 yellow d4",
        "Green: d8\nYellow: d4": "green d8 yellow d4",
        "green_d8\u00a0yellow_d4": "green d8 yellow d4",
        "green \uff44\uff18 yel\u200blow d4": "green d8 yellow d4",
        "green d8 yellow d4 (6 - 2 = 4)": "green d8 yellow d4",
        "green 8 yellow 2": "green d8 yellow d4",
        "green d8 yellow d6, then shove player 1 back": "green d8 yellow d6",
        "green 6 yellow 2": None,  # the d6, or the d8 that shows 6
        "green 3 yellow 2": None,  # two dice show 3
        "green d6 (6) yellow d4": None,  # the d8 shows 6
        "green d6 or green d8 with yellow d4": None,
        "green d8 yellow d4 or d6": None,
        "green d6: 3, green d8: 6, yellow d4: 2, yellow d6: 5": None,
        "green d8": None,
        "green d80 yellow d4": None,
        "5": None,
    },
    doubles: {
        "Shove player_2 by 2 spaces toward the Black Hole": "shove player 2 back",
        "shove P1 towards the Home Ship": "shove player 1 forward",
        "Push my riders backwards": "push riders back",
        "I took green d6 and yellow d4. Shove player 1 forward.": "shove player 1 forward",
        "shove player 1": None,
        "shove player 1 forward or back": None,
        "shove player 1 or 2 back": None,
    },
    leg: {
        "forward\u2011left 1": "forward-left 1",
        "Forward \u2013 Left 1": "forward-left 1",
        "forward_left 1": "forward-left 1",
        "1 forward-left": "forward-left 1",
        "one square forward and to the left": "forward-left 1",
        "diagonally forward left by 1": "forward-left 1",
        "forward 1 left": "forward-left 1",
        "3 squares backward": "back 3",
        "back 3 right now": "back 3",
        "Option 2 back 3": "back 3",
        "With the 1 left for later, back 3": "back 3",
        "From column 1 back 3": "back 3",
        "3 back 1 forward": None,
        "forward 1 left 1": None,
        "back 3 or 1": None,
        "forward or back 1": None,
        "forward/back 1": None,
        "diagonally forward 1": None,
        "forward 13": None,
        "forward 1.5": None,
        "forward": None,
        "left 1": None,
    },
}


@pytest.mark.parametrize("make_state", SPELLINGS)
def test_other_spellings_are_read_unless_they_fit_two_moves(make_state):
    state, spellings = make_state(), SPELLINGS[make_state]
    assert {reply: read(state, reply) for reply in spellings} == spellings
    assert {reply: read(state, f"Move: {reply}") for reply in spellings} == spellings


def test_a_leg_names_its_piece_unless_only_one_can_move():
    state = leg_of_two_pieces()
    action, notation = next(iter(text.moves(state).items()))
    _, piece, direction, face = notation.split()
    assert text.parse(state, f"Piece {piece}: {direction} {face}") == action
    assert text.parse(state, f"{face} {direction} with piece {piece}") == action
    assert text.parse(state, f"{direction} {face}") is None

    after = state.apply(action)
    action, notation = next(iter(text.moves(after).items()))
    assert text.parse(after, notation.split(" ", 2)[2]) == action


@pytest.mark.parametrize(
    "filler",
    ["a", " ", "9", "~", "<", "\n", "not ", "move: ", "{B} ", "I choose {B}, ", "green d6 "],
)
def test_a_huge_reply_is_read_from_its_end(filler):
    _, one, other, _ = MOVES[0]
    piece = filler.format(B=other)
    ramble = piece * (10 * MAX_READ // len(piece))
    assert read(draft(), f"{ramble}.\nFinal answer: {one}") == one
    assert read(draft(), f"{other} {ramble}. Well, {one} there") is None


WORDS = ["Move:", "I choose", "or", "not", "wait,", "\n", ".", "- ", "<think>", "\x00", "\x01", ":"]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.sampled_from(MOVES), st.data())
def test_any_text_gives_nothing_or_a_move_that_it_names(case, data):
    make_state, one, _, illegal = case
    parts = st.sampled_from([*WORDS, one, illegal]) | st.text(st.characters(categories="PSZC"))
    reply = " ".join(data.draw(st.lists(parts, max_size=12)))
    assert read(make_state(), reply) in ([None, one] if one in reply else [None])


def test_a_reply_is_text():
    with pytest.raises(InputError, match="A reply must be text"):
        text.parse(draft(), ["green d8 yellow d4"])
