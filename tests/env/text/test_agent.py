"""`TextAgent` in the arena: its counts, its retries, and what an exception leaves."""

import json
import re
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

import gravity_env
from gravity_env import AgentError, InputError, evaluate, examine, grade, load_game, text

TRANSCRIPT = Path(__file__).parents[2] / "data" / "transcript_v1.jsonl"


@pytest.fixture(scope="module")
def exam():
    return gravity_env.read_positions("exam", "short")[:120]


class Model:
    """Plays the first listed move, after some thought. It fails at its call number `fails_at`."""

    def __init__(self, fails_at=None, error=ConnectionError):
        self.asked = []
        self.calls, self.fails_at, self.error = 0, fails_at, error

    def __call__(self, prompts):
        self.calls += 1
        if self.fails_at is not None and self.calls >= self.fails_at:
            raise self.error("the service is down")
        self.asked += prompts
        listed = (re.findall(r"^- (.*)", one.split("Legal moves:")[1], re.M) for one in prompts)
        return [f"{moves[-1]} is tempting.\nMove: {moves[0]}" for moves in listed]


def first_legal(observation, mask):
    return int(mask.argmax())


def nonsense(prompts):
    return ["I like turtles."] * len(prompts)


def test_it_plays_what_the_replies_say_in_games_grades_exams_and_tournaments(exam):
    model = Model()
    agent = text.TextAgent("short", model, list_moves=True, name="model")
    runs = [
        (lambda one: evaluate(one, "short", "greedy", games=30), lambda r: r.results[0].wins),
        (lambda one: grade(one, "short", "equilibrium", games=9), lambda report: report.regret),
        (lambda one: examine(one, positions=exam), lambda report: report.regret),
        (lambda one: gravity_env.tournament([one], "short", games=3), lambda s: s.cross_table),
    ]
    for run, figure in runs:
        model.asked.clear()
        report = run(agent)
        assert figure(report) == figure(run(first_legal))
        counts = {"replies": len(model.asked), "invalid_replies": 0, "random_moves": 0}
        assert report.to_dict()["replies"] == {"model": counts}
    assert run(first_legal).replies == {}


def test_the_prompts_are_the_plain_ones_and_a_forced_move_is_not_asked(exam):
    asked = []
    agent = text.TextAgent("short", lambda prompts: asked.extend(prompts) or nonsense(prompts))
    examine(agent, positions=exam)
    assert asked == [text.prompt(state) for state in exam.states]
    position = {"spaces": [3, 0, 5], "heights": [0] * 3, "starter": 1, "mover": 0}
    forced = agent.game.state_from_dict(position | {"green": [0, 4, 0], "yellow": [0, 0, 2]})
    assert (agent.act(forced), len(asked)) == (6, len(exam))


def test_an_invalid_reply_is_retried_and_then_replaced_by_a_seeded_move(exam):
    def played(seed):
        agent = text.TextAgent("short", nonsense, retries=2)
        report = examine(agent, positions=exam, seed=seed)
        counts = {"replies": 360, "invalid_replies": 360, "random_moves": 120}
        assert (asdict(report.replies["TextAgent"]), agent.invalid_replies) == (counts, 360)
        return report.answers.played.tolist()

    assert played(0) == played(0) != played(1)


def test_a_retry_quotes_the_reply_and_only_the_invalid_are_asked_again(exam):
    model = Model()

    def ask(prompts):
        replies = model(prompts)
        is_valid = ['It ended: ""' in one or "are player 0" in one for one in prompts]
        return [reply if valid else None for reply, valid in zip(replies, is_valid, strict=True)]

    report = examine(text.TextAgent("short", ask, retries=5, list_moves=True), positions=exam)
    invalid = int((exam.states.current_player != 0).sum())
    counts = {"replies": 120 + invalid, "invalid_replies": invalid, "random_moves": 0}
    assert asdict(report.replies["TextAgent"]) == counts
    assert report.regret == examine(first_legal, positions=exam).regret


def test_an_opponent_and_a_copy_of_the_agent_are_counted_too():
    agent = text.TextAgent("short", nonsense)
    against_itself = evaluate(agent, against=agent, games=3).replies["TextAgent"]
    assert against_itself.invalid_replies == agent.invalid_replies > 0
    assert evaluate("greedy", "short", agent, games=3).replies["TextAgent"].random_moves > 0


def test_an_exception_names_the_position_whose_prompt_caused_it(exam):
    def ask(prompts):
        if text.prompt(exam.states[70]) in prompts:
            raise ValueError("too long")
        return nonsense(prompts)

    with pytest.raises(AgentError, match="too long") as raised:
        examine(text.TextAgent("short", ask), positions=exam)
    assert json.dumps(exam.states[70].to_dict()) in str(raised.value)


def test_an_exception_that_only_a_large_batch_causes_blames_no_position(exam):
    def ask(prompts):
        if len(prompts) == len(exam):
            raise MemoryError("too many")
        return nonsense(prompts)

    with pytest.raises(AgentError, match=r"too many.* prompts at once") as raised:
        text.TextAgent("short", ask).act_batch(exam.states)
    assert "spaces" not in str(raised.value)


@pytest.mark.parametrize("error", [ConnectionError, KeyboardInterrupt])
@pytest.mark.parametrize("run", [evaluate, grade])
def test_after_an_exception_the_same_call_asks_only_for_the_rest(run, error):
    unbroken = Model()
    whole = run(text.TextAgent("short", unbroken, list_moves=True), against="equilibrium", games=6)

    model = Model(fails_at=3, error=error)
    agent = text.TextAgent("short", model, list_moves=True)
    with pytest.raises((AgentError, KeyboardInterrupt), match="the service is down"):
        run(agent, against="equilibrium", games=6)
    assert 0 < len(model.asked) < len(unbroken.asked)
    model.fails_at = None
    assert run(agent, against="equilibrium", games=6) == whole
    assert model.asked == unbroken.asked

    run(agent, against="equilibrium", games=6)  # the model may have learnt since
    assert model.asked == unbroken.asked * 2


def test_a_transcript_carries_the_replies_over_a_crash(exam, tmp_path):
    path = tmp_path / "replies.jsonl"

    def take_exam(model):
        agent = text.TextAgent("short", model, list_moves=True, transcript=path)
        return examine(agent, positions=exam)

    with pytest.raises(AgentError):
        take_exam(Model(fails_at=3))
    path.write_bytes(path.read_bytes()[:-20])
    model = Model()
    assert take_exam(model).regret == examine(first_legal, positions=exam).regret
    assert len(model.asked) == 120 - 95
    assert take_exam(Model(fails_at=1)).replies["TextAgent"].replies == 120


@pytest.mark.parametrize("saved", [bytes, bytes.rstrip, lambda data: b"\xef\xbb\xbf" + data])
def test_a_stored_transcript_opens(saved, tmp_path):
    path = tmp_path / "replies.jsonl"
    path.write_bytes(saved(TRANSCRIPT.read_bytes().replace(b"\n", b"\r\n")))
    log = text.TextAgent("short", nonsense, transcript=path).reply_log
    lines = [json.loads(line) for line in TRANSCRIPT.read_text().splitlines()[1:]]
    assert [log.take(line["question"]) for line in lines] == [line["reply"] for line in lines]
    assert path.read_bytes().endswith(b"\n")


def test_another_file_is_not_taken_for_a_transcript(tmp_path):
    path = Path(shutil.copy(TRANSCRIPT.with_name("positions_v1.jsonl"), tmp_path))
    before = path.read_bytes()
    with pytest.raises(InputError, match="is no transcript file"):
        text.TextAgent("short", nonsense, transcript=path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda prompts: "Move: green d6 yellow d4", "a reply for each of its 2 prompts"),
        (lambda prompts: ["one"], "a reply for each of its 2 prompts"),
        (lambda prompts: [{"content": "x"}] * len(prompts), "which is no text"),
    ],
)
def test_a_function_of_another_form_is_refused(ask, message, exam):
    with pytest.raises(AgentError, match=message):
        text.TextAgent("short", ask).act_batch(exam.states[:2])


def test_any_iterable_of_replies_will_do(exam):
    for kind in (iter, tuple, np.array):
        agent = text.TextAgent(load_game("short"), lambda prompts, k=kind: k(nonsense(prompts)))
        agent.act_batch(exam.states[:2])
        assert agent.invalid_replies == 2


MODULE = """
from gravity_env import text

class Mute(text.TextAgent):
    def __init__(self, game):
        super().__init__(game, lambda prompts: [""] * len(prompts))
"""


@pytest.mark.parametrize(
    "command", ["evaluate --against greedy", "grade --against equilibrium", "tournament"]
)
def test_the_commands_say_how_many_replies_were_invalid(command, gravity, tmp_path):
    (tmp_path / "mute_model.py").write_text(MODULE)
    status, output, errors = gravity(
        *command.split(), "mute_model:Mute", "--game", "short", "--games", 3
    )
    assert status == 0, errors
    assert re.search(r"Mute gave (\d+) replies, of which \1 were invalid\. \1 of its", output)
