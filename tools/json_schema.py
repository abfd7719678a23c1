"""Write configs/schema.json, from which editors complete and check a training config."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic.json_schema import models_json_schema

from gravity_env.games import game_names
from gravity_env.games.registration import game_classes
from gravity_training import Config
from gravity_training.config.algorithms import ALGORITHMS
from gravity_training.networks import NETWORKS

PATH = Path(__file__).parents[1] / "configs" / "schema.json"
BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
TEXT = {"type": "string"}
LIST_OF_TEXT = {"type": "array", "items": TEXT}
NULL = {"type": "null"}


def either(*forms: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": list(forms)}


def with_standard_bounds(part: Any) -> Any:
    """Rename bounds such as `ge` to their JSON Schema keywords, throughout `part`.

    Pydantic leaves a bound under its own name when the bound follows one of our validators.
    """
    if isinstance(part, list):
        return list(map(with_standard_bounds, part))
    if isinstance(part, dict):
        return {BOUNDS.get(key, key): with_standard_bounds(value) for key, value in part.items()}
    return part


def if_built_in(key: str, section: str, forms: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """The rule that `section` has one of `forms`, unless `key` names the user's own code or file.

    What the user's own game or algorithm accepts is not known here.
    """
    return {
        "if": {"properties": {key: {"not": {"pattern": "[:.]"}}}},
        "then": {"properties": {section: either(*forms, NULL)}},
    }


def schema() -> dict[str, Any]:
    """Pydantic's schema, widened by the short forms that the validators accept."""
    algorithms = [name for name in ALGORITHMS if ALGORITHMS.portable(name) == name]
    hyperparameters = list(dict.fromkeys(ALGORITHMS[name].hyperparameters for name in algorithms))
    games = [game for game in game_classes.values() if game.__module__.startswith("gravity_env.")]
    options = [game.Options for game in games]

    models = [Config, *hyperparameters, *options]
    references, document = models_json_schema([(model, "validation") for model in models])
    reference_to = {model: references[model, "validation"] for model in models}
    definitions = document["$defs"]
    config = definitions.pop("Config")

    # A schedule may be a number or a string, and a layout may be a string.
    for name, definition in definitions.items():
        fields = definition["properties"]
        if name.startswith("Schedule"):
            definitions[name] = either(fields["start"], definition, TEXT)
        if "layout" in fields:
            fields["layout"] = either(fields["layout"], TEXT)

    # An algorithm's hyperparameters may have all of the keys that it accepts, and no others.
    for name in algorithms:
        algorithm = ALGORITHMS[name]
        definition = definitions[algorithm.hyperparameters.__name__]
        definition["properties"] = dict.fromkeys(algorithm.keys(), True) | definition["properties"]
        definition["additionalProperties"] = False

    # The other short forms.
    del definitions["Network"]["required"]
    definitions["Span"] = either(definitions["Span"], {"type": "array"})
    keys = config["properties"]
    for fields in (keys, definitions["Stage"]["properties"]):
        fields["opponents"] = either(fields["opponents"], TEXT, LIST_OF_TEXT)
    rival_kinds = definitions["TD"]["properties"]["kinds"]
    weights = rival_kinds["additionalProperties"]
    rival_kinds["additionalProperties"] = either(weights, TEXT, LIST_OF_TEXT)
    keys["positions"] = either(keys["positions"], TEXT)
    keys["network"] = either(keys["network"], TEXT)

    # Editors offer the examples as completions.
    keys["algorithm"] |= {"examples": algorithms}
    definitions["Network"]["properties"]["kind"] |= {"examples": list(NETWORKS)}

    config["allOf"] = [
        if_built_in("game", "options", [reference_to[model] for model in options]),
        if_built_in(
            "algorithm", "hyperparameters", [reference_to[model] for model in hyperparameters]
        ),
    ]
    config["properties"] = {key: either(form, NULL) for key, form in keys.items()}
    config["properties"]["game"] = TEXT | {"examples": game_names()}

    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return with_standard_bounds(dialect | config | {"$defs": definitions})


if __name__ == "__main__":
    PATH.write_text(json.dumps(schema(), indent=1) + "\n", encoding="utf-8")
