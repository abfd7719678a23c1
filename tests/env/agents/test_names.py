"""What an agent's name means: its parameters, their types, and paths that look like syntax."""

import hashlib
import pickle
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from gravity_env import Agent, InputError, load_game, make_agent
from gravity_env.agents.names import split_lineup, split_name
from gravity_env.agents.references import Kind
from gravity_env.agents.registry import agent_names, resolve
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
    assert split_name(name)[:2] == (name, {})
    assert split_name(f"{name}:sample=true,depth=2")[:2] == (name, {"sample": "true", "depth": "2"})
    assert split_name(f"optimal:table={name},against=random")[:2] == (
        "optimal",
        {"table": name, "against": "random"},
    )
    lineup = [f"{name}:sample=true", "greedy", name]
    assert split_lineup(lineup[0]) == lineup[:1]
    assert split_lineup("+".join(lineup)) == lineup


def test_without_such_a_path_the_marks_separate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert split_name("x:lr=3, y = 1:z=2")[:2] == ("x", {"lr": "3", "y": "1", "z": "2"})
    assert split_lineup("p + q:sample=true") == ["p", "q:sample=true"]


RUN = Path(__file__).parents[2] / "data" / "run_v1_td_gravity_delta"


@pytest.mark.parametrize(
    ("agent", "kind"),
    [
        ("mcts:simulations=4", Kind.BUILT_IN),
        ("optimal", Kind.BUILT_IN),
        ("master", Kind.BUILT_IN),
        (RUN, Kind.CHECKPOINT),
        ("not/there.safetensors", Kind.CHECKPOINT),
        ("Model.ZIP:sample=true", Kind.SB3_ZIP),
        ("not_imported:Agent:depth=2", Kind.IMPORT),
        (Tuned, Kind.OBJECT),
    ],
)
def test_a_reference_is_plain_data_that_says_what_kind_of_thing_it_is(agent, kind):
    reference = resolve(agent)
    assert reference.kind is kind
    assert resolve(reference, trust=True) is reference
    assert {pickle.loads(pickle.dumps(reference))} == {reference}


def test_a_run_folder_is_resolved_to_its_best_file_and_has_its_snapshots_as_members(tmp_path):
    run = shutil.copytree(RUN, tmp_path / "run")
    reference = resolve(f"{run}:depth=2")
    assert (reference.file, reference.parameters) == (run / "best.safetensors", {"depth": "2"})
    agent = reference.load(reference.trained_on())
    assert reference.digest() == agent.digest == hashlib.sha256(reference.content()).hexdigest()
    assert (reference.code(), reference.needs_trust()) == ([], False)
    (snapshot,) = reference.members()
    assert snapshot.name == f"{run}/snapshots/000000000032.safetensors:depth=2"
    assert snapshot.load(agent.game).parameters.depth == 2


def test_a_zip_needs_full_trust_and_not_a_list_of_names():
    assert resolve("model.zip", trust=["mine:Net"]).needs_trust()
    assert not resolve("model.zip", trust=True).needs_trust()


def test_the_choices_list_each_agent_once():
    """Both the three-player checkpoints and those for `short` can play `short`."""
    game = load_game("short")
    names = agent_names(game)
    assert names.count("champion") == names.count("master") == 1
    with pytest.raises(InputError, match=f"Unknown agent 'nope'. Choose from: {', '.join(names)}"):
        make_agent("nope", game)
