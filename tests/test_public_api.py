"""Programs written against an earlier release keep working: what is public only grows."""

import json
import shutil

import pytest

import gravity_env
from gravity_env.arena.results import Result
from tools import public_api

PROMISED = json.loads(public_api.SNAPSHOT.read_text(encoding="utf-8"))


def broken():
    return public_api.breaks(PROMISED, public_api.surface(inherited=True))


def test_nothing_public_is_gone_or_changed():
    assert broken() == []


def test_a_lost_name_method_field_and_flag_are_each_noticed(monkeypatch):
    names = [name for name in gravity_env.__all__ if name != "make_bot"]
    monkeypatch.setattr(gravity_env, "__all__", names)
    monkeypatch.delattr(gravity_env.State, "legal_actions")
    monkeypatch.delitem(Result.__annotations__, "win_rate")
    monkeypatch.setattr(public_api, "_attributes", public_api._attributes.__wrapped__)
    (tune,) = (one for one in public_api.app.registered_commands if one.callback.__name__ == "tune")
    monkeypatch.setattr(tune, "name", "tune")
    monkeypatch.setattr(tune, "callback", lambda: None)
    assert {
        "gravity_env.make_bot is gone",
        "gravity_env.State.legal_actions is gone",
        "gravity_env.evaluate().results.win_rate is gone",
        "gravity tune no longer takes --out VALUE by name",
    } <= set(broken())


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        ("a b=1", "a b=1 c=2 * d=3", None),
        ("a * b", "a=0 b=1", None),
        ("a b=None /", "c / *arguments", None),
        ("a b=1", "a", "no longer takes b by name"),
        ("a b", "b a", "no longer takes a in its place"),
        ("a b=1", "a * b=1", "no longer takes b in its place"),
        ("a b=1 /", "a /", "no longer takes b in its place"),
        ("a", "a b", "now needs b"),
        ("a=1", "a", "now needs a"),
        ("a=1", "a=2", "has the default 2 for a, not 1"),
        ("a **keywords", "a", "no longer takes **arguments"),
    ],
)
def test_parameters_may_only_be_added_and_only_with_a_default(before, after, change):
    found = public_api.breaks({"f": before.split()}, {"f": after.split(), "new": None})
    assert found[:1] == ([f"f {change}"] if change else [])


def test_the_tool_records_an_addition_and_refuses_a_removal(tmp_path, monkeypatch):
    path = tmp_path / "public_api.json"
    shutil.copy(public_api.SNAPSHOT, path)
    with monkeypatch.context() as patch:
        patch.setattr(gravity_env, "novelty", lambda size=3: None, raising=False)
        patch.setattr(gravity_env, "__all__", [*gravity_env.__all__, "novelty"])
        public_api.update(path)
    grown = path.read_text()
    assert json.loads(grown)["gravity_env.novelty"] == ["size=3"]
    with pytest.raises(SystemExit, match=r"gravity_env\.novelty is gone"):
        public_api.update(path)
    assert path.read_text() == grown
