"""The list of public names fits the code and the manual, and the examples in docstrings run."""

import doctest
import re
from importlib import import_module
from pathlib import Path

import pytest

import gravity_env
from tools.site_reference import BORROWED, PUBLIC, RETURNED, members, source

ROOT = Path(__file__).parents[1]
LISTED = {name: listed for names in PUBLIC.values() for name, listed in names.items()}
NAMED = {name: listed for name, listed in LISTED.items() if name not in PUBLIC[RETURNED]}
SHOWN_TO_USERS = [
    ROOT / "README.md",
    ROOT / "checkpoints" / "README.md",
    *sorted(page for page in ROOT.glob("docs/*.md") if page.name != "architecture.md"),
    *sorted(ROOT.glob("examples/*.*")),
]
WITH_EXAMPLES = [
    ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    for root, package in ((ROOT, "gravity_env"), (ROOT / "training", "gravity_training"))
    for path in sorted((root / package).rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


def names_used(text):
    """The dotted names of our packages that a page or an example spells out or imports."""
    names = re.findall(r"\bgravity_(?:env|training)(?:\.\w+)+(?::\w+)?", text)
    imports = re.findall(r"from (gravity_[\w.]+) import (\([^)]*\)|[\w, ]+)", text)
    for module, imported in imports:
        names += [f"{module}.{name}" for name in re.findall(r"(?:^|[(,])\s*(\w+)", imported)]
    return {name.replace(":", ".") for name in names}


def is_public(name):
    """Whether `name` is listed, is a listed member, or is a module that holds a listed name."""
    if name in NAMED or any(public.startswith(f"{name}.") for public in NAMED):
        return True
    owner, _, member = name.rpartition(".")
    return member in members(owner, NAMED.get(owner) or [])


def test_every_listed_name_and_member_is_in_the_code():
    missing = []
    for name, listed in LISTED.items():
        module, _, last = name.rpartition(".")
        if last not in source()[module].members:
            missing.append(name)
        elif listed:
            owner = source()[name]
            assigned = re.findall(r"self\.(\w+)[\w., ]* = ", owner.source)
            assigned += re.findall(r", self\.(\w+)(?=[\w., ]* = )", owner.source)  # in parallel
            present = [*owner.all_members, *assigned]
            missing += [f"{name}.{one}" for one in members(name, listed) if one not in present]
    assert missing == []


def test_every_listed_class_and_function_has_a_docstring():
    things = {name: source()[name] for name in LISTED if name not in BORROWED}
    bare = [name for name, thing in things.items() if not (thing.is_attribute or thing.docstring)]
    assert bare == []


@pytest.mark.parametrize("package", ["gravity_env", "gravity_env.authoring", "gravity_training"])
def test_a_package_exports_the_listed_names_and_no_others(package):
    module = import_module(package)
    listed = {name.rpartition(".")[2] for name in NAMED if name.rpartition(".")[0] == package}
    assert set(module.__all__) == listed
    assert all(hasattr(module, name) for name in listed)


@pytest.mark.parametrize("path", SHOWN_TO_USERS, ids=lambda path: str(path.relative_to(ROOT)))
def test_the_manual_and_the_examples_use_only_public_names(path):
    used = names_used(path.read_text(encoding="utf-8"))
    assert sorted(name for name in used if not is_public(name)) == []


def test_a_private_name_is_noticed_however_it_is_written():
    text = """
        from gravity_env.games.state import State as Position
        from gravity_env.authoring import (
            Box,
            HEADER,
        )
        gravity_env.States.concatenate, gravity_env.Agent.hidden
        algorithm: gravity_training.learners.td:TD
    """
    assert {name for name in names_used(text) if not is_public(name)} == {
        "gravity_env.games.state",
        "gravity_env.games.state.State",
        "gravity_env.authoring.HEADER",
        "gravity_env.Agent.hidden",
        "gravity_training.learners.td.TD",
    }


def test_the_import_that_an_example_of_the_first_release_shows_works():
    assert hasattr(import_module("gravity_env.engine.interface"), "Array")


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_examples_in_docstrings_run(name):
    public = {name: getattr(gravity_env, name) for name in gravity_env.__all__}
    failed, attempted = doctest.testmod(import_module(name), extraglobs=public)
    assert (failed, attempted > 0) == (0, True)
