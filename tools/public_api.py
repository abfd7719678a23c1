"""Add new public names, parameters, flags and routes to tests/public_api.json.

    python tools/public_api.py

It refuses to drop or change what the file holds, since programs rely on that. An entry is `null`
for an attribute, and else the parameters as Python would list them.
"""

import ast
import dataclasses
import inspect
import json
import sys
import textwrap
import typing
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import gymnasium
import typer

import gravity_env
import gravity_training
from gravity_cli.main import app
from gravity_cli.playing.server import make_app
from gravity_env import authoring
from gravity_env.engine import interface
from gravity_training import policies

SNAPSHOT = Path(__file__).parents[1] / "tests" / "public_api.json"
GAMES = ("gaining_gravity", "gravity_delta")
POLICIES = ("MaskablePolicy", "Policy", "QPolicy", "MaskedDQN")  # a saved .zip names them
PROTOCOLS = ("__call__", "__getitem__", "__iter__", "__len__")

Parameters = list[str]
Surface = dict[str, Parameters | None]
Entries = Iterator[tuple[str, Parameters | None]]


def surface(inherited: bool = False) -> Surface:
    """All that is public now; with `inherited`, also what classes get from other libraries."""
    found: Surface = dict([*_commands(), *_routes(), *_registered()])
    exported = _exported()
    classes = _handed_out()
    for name, thing in exported.items():
        is_callable = inspect.isclass(thing) or inspect.isfunction(thing)
        found[name] = _parameters(thing) if is_callable else None
        if inspect.isclass(thing):
            classes[name] = thing
        elif inspect.isfunction(thing):
            classes |= _results(f"{name}()", _hints(thing).get("return"), [*exported.values()])
    for name, kind in classes.items():
        found |= {f"{name}.{member}": entry for member, entry in _members(kind, inherited)}
    agent = gravity_env.Agent
    methods = [name for name, entry in _members(agent, False) if entry is not None]
    written = [name if name in agent.__abstractmethods__ else f"{name}=..." for name in methods]
    found["a subclass of gravity_env.Agent"] = ["*", *written]
    return dict(sorted(found.items()))


def breaks(promised: Surface, now: Surface) -> list[str]:
    """Each way in which a program written against `promised` could fail with `now`."""
    found = []
    for name, before in promised.items():
        if name not in now:
            found.append(f"{name} is gone")
        elif before is not None and (after := now[name]) is not None:
            found += [f"{name} {change}" for change in _changes(before, after)]
        elif before != now[name]:
            found.append(f"{name} has changed between an attribute and a function")
    return found


def update(path: Path) -> None:
    promised = json.loads(path.read_text(encoding="utf-8"))
    if broken := breaks(promised, surface(inherited=True)):
        sys.exit("\n".join([f"{path} only grows. Restore these first:", *broken]))
    entries = sorted((promised | surface()).items())
    lines = [f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in entries]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


class _Call:
    """The ways to call something that has these parameters."""

    def __init__(self, parameters: Parameters):
        self.places: list[str] = []
        self.keywords: set[str] = set()
        self.defaults: dict[str, str] = {}
        self.rest = {"*" * word.count("*") for word in parameters if word[0] == "*" and word[1:]}
        by_place = True
        for word in parameters:
            name, _, default = word.partition("=")
            if word == "/":
                self.keywords.clear()
            elif word[0] == "*":
                by_place = False
            else:
                self.places += [name] * by_place
                self.keywords.add(name)
                self.defaults[name] = default


def _changes(before: Parameters, after: Parameters) -> Iterator[str]:
    old, new = _Call(before), _Call(after)
    yield from (f"no longer takes {stars}arguments" for stars in old.rest - new.rest)
    yield from (f"no longer takes {name} by name" for name in old.keywords - new.keywords)
    renamed = dict(zip(old.places, new.places, strict=False))
    for name in old.places:
        moved = name in old.keywords and renamed.get(name) != name
        if moved or (name not in renamed and "*" not in new.rest):
            yield f"no longer takes {name} in its place"
    defaults = {
        name if name in old.keywords else renamed.get(name): default
        for name, default in old.defaults.items()
    }
    for name, default in new.defaults.items():
        if not default and defaults.get(name) != "":
            yield f"now needs {name}"
        elif defaults.get(name, "") not in ("", "...", default):
            yield f"has the default {default} for {name}, not {defaults[name]}"


def _exported() -> dict[str, Any]:
    offered = {module: module.__all__ for module in (gravity_env, gravity_training)}
    offered[authoring] = [name for name in authoring.__all__ if name not in gravity_env.__all__]
    offered |= {gravity_env.solver: gravity_env.solver.__all__, policies: POLICIES}
    offered[interface] = ["Array"]  # an example imports it
    makers = ("env", "raw_env", "parallel_env")
    offered |= {getattr(gravity_env, f"{name}_v0"): makers for name in GAMES}
    return {
        f"{module.__name__}.{name}": getattr(module, name)
        for module, names in offered.items()
        for name in names
    }


def _handed_out() -> dict[str, type]:
    """The classes of objects that users get without naming the class."""
    game, name = gravity_env.load_game("gravity_delta", players=3), "gravity_env/GravityDelta-v0"
    things = {
        "gymnasium.make()": gymnasium.make(name).unwrapped,
        "gymnasium.make_vec()": gymnasium.make_vec(name).unwrapped,
        "gravity_env.Game.observation()": game.observation("board"),
    }
    for agent in ("greedy", "champion", "maskable_ppo", "optimal"):
        things[f"gravity_env.make_agent({agent})"] = gravity_env.make_agent(agent, game)
    return {name: type(thing) for name, thing in things.items()}


def _results(name: str, annotation: Any, exported: list[Any]) -> dict[str, type]:
    """Our classes that an annotation mentions, and those in their fields, by the way to them."""
    found = {}
    for part in reversed(typing.get_args(annotation)):
        # Of several classes, the last keeps the plain name.
        way = f"{name}[{getattr(part, '__name__', '')}]" if name in found else name
        found |= _results(way, part, exported)
    if inspect.isclass(annotation) and _is_ours(annotation) and annotation not in exported:
        found[name] = annotation
        for field, hint in _hints(annotation).items():
            if not field.startswith("_"):
                found |= _results(f"{name}.{field}", hint, [*exported, annotation])
    return found


def _hints(thing: Any) -> dict[str, Any]:
    if hasattr(thing, "model_fields"):
        return {name: field.annotation for name, field in thing.model_fields.items()}
    if inspect.isclass(thing) and not (dataclasses.is_dataclass(thing) or issubclass(thing, tuple)):
        return {}
    return typing.get_type_hints(thing)


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("gravity_")


def _members(kind: type, inherited: bool) -> Entries:
    ours = [base for base in kind.__mro__ if _is_ours(base)]
    names = {name for base in ours for name in (*vars(base), *_attributes(base))}
    for name in sorted(names.union(dir(kind) if inherited else ())):
        if name in PROTOCOLS or not name.startswith(("_", "model_")):
            member = inspect.getattr_static(kind, name, None)
            if isinstance(member, classmethod | staticmethod):
                yield name, _parameters(getattr(kind, name))
            else:
                yield name, _parameters(member)[1:] if inspect.isfunction(member) else None


@cache
def _attributes(kind: type) -> list[str]:
    """What a class declares, and what its methods assign to `self`."""
    nodes = ast.walk(ast.parse(textwrap.dedent(inspect.getsource(kind))))
    stores = [n for n in nodes if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store)]
    assigned = [node.attr for node in stores if ast.unparse(node.value) == "self"]
    return [*inspect.get_annotations(kind), *assigned]


def _parameters(function: Any) -> Parameters:
    if inspect.isclass(function) and issubclass(function, Exception):
        return ["*arguments"]
    if hasattr(function, "model_fields"):
        fields = function.model_fields.items()
        return [
            "*",
            *(name if one.is_required() else _word(name, one.default) for name, one in fields),
        ]
    words: Parameters = []
    for one in inspect.signature(function).parameters.values():
        keyed = typing.get_origin(one.annotation) is typing.Unpack
        if (keyed or one.kind is one.KEYWORD_ONLY) and not any(word[0] == "*" for word in words):
            words.append("*")
        if keyed:
            words += [f"{key}=..." for key in typing.get_args(one.annotation)[0].__annotations__]
        elif one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            words.append("*arguments" if one.kind is one.VAR_POSITIONAL else "**keywords")
        else:
            word = one.name if one.default is one.empty else _word(one.name, one.default)
            is_positional = one.kind is one.POSITIONAL_ONLY
            words = [*filter("/".__ne__, words), word, "/"] if is_positional else [*words, word]
    return words


def _word(name: str, default: object) -> str:
    is_plain = default is None or isinstance(default, int | float | str)
    return f"{name}={default!r}" if is_plain else f"{name}=..."


def _commands() -> Entries:
    for name, command in typer.main.get_command(app).commands.items():
        places, rest, flags = [], "*", []
        for one in command.params:
            if one.param_type_name == "option":
                value = "" if one.is_flag else " VALUE..." if one.multiple else " VALUE"
                spellings = [flag + value for flag in (*one.opts, *one.secondary_opts)]
                flags += [flag if one.required else _word(flag, one.default) for flag in spellings]
            elif one.nargs == -1:
                places, rest = places + [one.name] * one.required, "*arguments"
            else:
                places.append(one.name if one.required else _word(one.name, one.default))
        yield f"gravity {name}", [*places, "/", rest, *flags]


def _routes() -> Entries:
    for rule in make_app(None, 0).url_map.iter_rules():
        path, _, verbs = rule.rule.partition("<any(")
        for verb in verbs.partition(")")[0].split(","):
            for method in rule.methods - {"HEAD", "OPTIONS"}:
                yield f"{method} {path}{verb.strip()}", None


def _registered() -> Entries:
    yield from ((name, None) for name in gymnasium.registry if name.startswith("gravity_env/"))
    for name in GAMES:
        options = gravity_env.load_game(name).options_dict().items()
        yield f"options of {name}", ["*", *(_word(*option) for option in options)]


if __name__ == "__main__":
    update(SNAPSHOT)
