"""What an agent's name means: its parameters, their types, and paths that look like syntax."""

from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from gravity_env import Agent, InputError, make_agent
from gravity_env.agents.spec import Spec, split_lineup
from tests.env.agents.contests import THREE

if TYPE_CHECKING:
    from gravity_env import Game


class Tuned(Agent):
    def __init__(
        self,
        game: "Game",
        depth: int = 1,
        greed: "float | None" = None,
        shy: bool = True,
        motto=None,
        **more,
    ):
        super().__init__(game)
        self.given = (depth, greed, shy, motto, more)

    def choose(self, states, keys):
        return states.action_mask.argmax(axis=1)


def test_a_class_gets_its_parameters_as_the_types_that_it_annotates():
    agent = make_agent(f"{__name__}:Tuned:depth=2,greed=0.5,shy=false,motto=7,other=8", THREE)
    assert agent.given == (2, 0.5, False, "7", {"other": "8"})
    assert type(agent.given[0]) is int


def test_a_parameter_of_the_wrong_type_is_refused_by_name():
    with pytest.raises(InputError, match=r"Parameters of .*Tuned: depth: .*integer.*'deep'"):
        make_agent(f"{__name__}:Tuned:depth=deep", THREE)


@pytest.mark.parametrize("name", ["x:lr=3,y=1", "p+q", "a,b=c", "lr=3", "sweep:lr=3/a+b:c=1"])
def test_a_path_that_exists_is_never_taken_apart(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Path(name).mkdir(parents=True)
    assert Spec.parse(name)[1:] == (name, {})
    assert Spec.parse(f"{name}:sample=true,depth=2")[1:] == (name, {"sample": "true", "depth": "2"})
    assert Spec.parse(f"optimal:table={name},against=random")[1:] == (
        "optimal",
        {"table": name, "against": "random"},
    )
    lineup = [f"{name}:sample=true", "greedy", name]
    assert split_lineup(lineup[0]) == lineup[:1]
    assert split_lineup("+".join(lineup)) == lineup


def test_without_such_a_path_the_marks_separate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Spec.parse("x:lr=3, y = 1:z=2")[1:] == ("x", {"lr": "3", "y": "1", "z": "2"})
    assert split_lineup("p + q:sample=true") == ["p", "q:sample=true"]
