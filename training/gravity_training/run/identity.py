"""What makes two runs the same: for resuming, for a suite's stored results and for a study."""

import inspect
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from gravity_env.agents.registry import resolve
from gravity_env.registry import imported, is_reference
from gravity_training.config import sb3_arguments
from gravity_training.config.algorithms import ALGORITHMS
from gravity_training.config.schema import SELF, Config
from gravity_training.config.sections import Part, with_keywords
from gravity_training.run import inputs

_SECTIONS = ("options", "league", "network", "hyperparameters", "evaluation")


class Difference(NamedTuple):
    """A setting in which two runs differ. A key inside a section has a dot, as in an override."""

    key: str
    before: Any
    now: Any

    def __str__(self) -> str:
        return f"{self.key}: {self.before}, not {self.now}"


@dataclass
class Identity:
    """All that a run depends on, as plain data: `Identity(**asdict(one))` gives it back.

    Two runs are the same if their settings have the same values, however those were written, and
    if the files that they name and the user's modules have the same content, wherever those lie.

    Attributes:
        config: the resolved config.
        files: each of the config's `named_inputs`, with the SHA-256 of its file, if it is one.
        code: the SHA-256 of each of the user's modules that the run depends on, by name.
    """

    config: dict[str, Any]
    files: list[tuple[str, str | None]] = field(default_factory=list)
    code: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, config: Config, files: Mapping[str, bytes] | None = None) -> Self:
        """The identity of a run that starts now. `files` are its `input_files`, if already read."""
        if files is None:
            files = inputs.input_files(config)
        digests = {name: inputs.digest(content) for name, content in files.items()}
        named = [(name, digests.get(name)) for name in config.named_inputs()]
        return cls(config.resolved(), named, inputs.code_digests(config))

    def digest(self, ignoring: Collection[str] = ()) -> str:
        """A SHA-256 that is equal for equal runs, apart from the top-level keys in `ignoring`.

        A setting that has its default is left out, so a later release may add settings.
        """
        settings = self._settings(ignoring, with_defaults=False)
        return inputs.digest(json.dumps([settings, self.code], sort_keys=True).encode())

    def differences(self, now: "Identity", ignoring: Collection[str] = ()) -> list[Difference]:
        """The settings that differ in `now`, apart from the top-level keys in `ignoring`."""
        old, new = self._settings(ignoring), now._settings(ignoring)
        return [
            Difference(key, old.get(key, "its default"), new.get(key, "its default"))
            for key in sorted(old | new, key=_place_in_config)
            if key not in old or key not in new or old[key] != new[key]
        ]

    def edited_modules(self, now: "Identity") -> list[str]:
        """The user's modules whose content differs in `now`.

        A module that only one of the two lists is no edit: the module that imports it shows that.
        """
        return [name for name, digest in self.code.items() if now.code.get(name, digest) != digest]

    def _settings(self, ignoring: Collection[str], with_defaults: bool = True) -> dict[str, Any]:
        # Reading a stored config again gives it the settings that were added since it was stored.
        config = Config.parse(self.config, "The run's stored config")
        by_content = {
            name: f"sha256:{digest}{resolve(name).parameter_text}"
            for name, digest in self.files
            if digest
        }
        settings = _normal_form(config.with_inputs(by_content), with_defaults)
        return flattened(settings, _SECTIONS, ignoring)


def flattened(
    settings: Mapping[str, Any], sections: Collection[str], ignoring: Collection[str]
) -> dict[str, Any]:
    """`settings` with a key such as `league.size` for each key inside one of the `sections`.

    The top-level keys in `ignoring` are left out.
    """
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if key in ignoring:
            continue
        if key in sections:
            flat |= {f"{key}.{name}": part for name, part in value.items()}
        else:
            flat[key] = value
    return flat


def _place_in_config(key: str) -> int:
    return list(Config.model_fields).index(key.partition(".")[0])


def _normal_form(config: Config, with_defaults: bool) -> dict[str, Any]:
    """The config as plain data that has only one spelling for each meaning."""
    game, algorithm = config.load_game(), ALGORITHMS[config.algorithm]
    data = config.model_dump(mode="json", exclude_defaults=not with_defaults)
    data.pop("version", None)  # it only chooses defaults, and those are written out
    data["game"] = game.id
    data["options"] = game.options.model_dump(mode="json", exclude_defaults=not with_defaults)
    data["network"] = config.network.model_dump(mode="json")
    if not any(SELF in stage.opponents for stage in config.stages()):
        data.pop("league", None)

    # The order of the opponents decides which one a random draw stands for.
    data["opponents"] = list(config.opponents.items())
    data["curriculum"] = [(one.after, list(one.opponents.items())) for one in config.curriculum]

    # The defaults of a class's arguments are in its signature, and not in the config.
    data["wrappers"] = _parts_without_defaults("wrapper", config.wrappers)
    data["callbacks"] = _parts_without_defaults("callback", config.callbacks)
    parameters = data["network"].pop("parameters", {})
    if is_reference(config.network.kind):
        parameters = _without_defaults(parameters, _signature("network", config.network.kind))
    data["network"] |= {f"parameters.{name}": value for name, value in parameters.items()}
    if algorithm.model:
        arguments = sb3_arguments.parameters_of(algorithm.model_class())
        further = {name: arguments[name] for name in config.hyperparameters.model_extra or {}}
        data["hyperparameters"] = _without_defaults(data["hyperparameters"], further)
    return dict(_plain(data))


def _parts_without_defaults(kind: str, parts: Collection[Part]) -> list[Any]:
    found: list[Any] = []
    for name, keywords in with_keywords(parts):
        changed = _without_defaults(keywords, _signature(kind, name))
        found.append({name: changed} if changed else name)
    return found


def _signature(kind: str, reference: str) -> Mapping[str, inspect.Parameter]:
    thing = imported(kind, reference)
    try:
        return inspect.signature(thing).parameters
    except (TypeError, ValueError):  # building it will say what is wrong with it
        return {}


def _without_defaults(
    keywords: Mapping[str, Any], parameters: Mapping[str, inspect.Parameter]
) -> dict[str, Any]:
    return {
        name: value
        for name, value in keywords.items()
        if name not in parameters or _plain(value) != _plain(parameters[name].default)
    }


def _plain(value: Any) -> Any:
    """`value` in JSON's types, with `1e4` and `10000` as the same number."""
    if isinstance(value, Mapping):
        return {str(key): _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, str | int | float | None) else str(value)
