"""The reference covers all that is public, and the examples in docstrings run."""

import doctest
import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest

import gravity_env

ROOT = Path(__file__).parents[1]
PUBLIC = ("gravity_env", "gravity_env.authoring", "gravity_env.solver", "gravity_training")
WITH_EXAMPLES = [
    ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    for root, package in ((ROOT, "gravity_env"), (ROOT / "training", "gravity_training"))
    for path in sorted((root / package).rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("package", PUBLIC)
def test_every_public_class_and_function_has_a_docstring_and_a_place(package):
    listed = re.findall(r"^::: (\S+)", (ROOT / "docs/reference.md").read_text(), re.MULTILINE)
    module = import_module(package)
    for name in module.__all__:
        assert {package, f"{package}.{name}"} & set(listed) or name in gravity_env.__all__
        if inspect.isclass(thing := getattr(module, name)) or inspect.isfunction(thing):
            made_up = f"{thing.__name__}("  # by dataclass or NamedTuple
            assert not (thing.__doc__ or made_up).startswith(made_up), name


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_examples_in_docstrings_run(name):
    public = {name: getattr(gravity_env, name) for name in gravity_env.__all__}
    failed, attempted = doctest.testmod(import_module(name), extraglobs=public)
    assert (failed, attempted > 0) == (0, True)
