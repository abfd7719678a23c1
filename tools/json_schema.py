"""Write configs/schema.json, from which editors complete and check a training config."""

import json
from pathlib import Path
from typing import Any

from pydantic.json_schema import models_json_schema

from gravity_env.games import game_names
from gravity_env.games.registration import kinds
from gravity_training import Config
from gravity_training.config.algorithms import ALGORITHMS
from gravity_training.networks import NETWORKS

PATH = Path(__file__).parents[1] / "configs" / "schema.json"
BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}


def either(*forms: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": list(forms)}


def with_standard_bounds(part: Any) -> Any:
    """After one of our validators, Pydantic leaves a bound under its own name."""
    if isinstance(part, list):
        return list(map(with_standard_bounds, part))
    if isinstance(part, dict):
        return {BOUNDS.get(key, key): with_standard_bounds(value) for key, value in part.items()}
    return part


def schema() -> dict[str, Any]:
    """Pydantic's schema, widened by the short forms that the validators accept."""
    ours = [name for name in ALGORITHMS if ALGORITHMS.portable(name) == name]
    settings = list(dict.fromkeys(ALGORITHMS[name].hyperparameters for name in ours))
    games = [game for game in kinds.values() if game.__module__.startswith("gravity_env.")]
    models = [Config, *settings, *(game.Options for game in games)]
    references, top = models_json_schema([(model, "validation") for model in models])
    named = {model: references[model, "validation"] for model in models}
    definitions, text = top["$defs"], {"type": "string"}
    config = definitions.pop("Config")
    for name, definition in definitions.items():
        fields = definition["properties"]
        if name.startswith("Schedule"):
            definitions[name] = either(fields["start"], definition, text)
        if "layout" in fields:
            fields["layout"] = either(fields["layout"], text)
    for algorithm in map(ALGORITHMS.__getitem__, ours):
        definition = definitions[algorithm.hyperparameters.__name__]
        definition["properties"] = dict.fromkeys(algorithm.keys(), True) | definition["properties"]
        definition["additionalProperties"] = False
    del definitions["Network"]["required"]
    definitions["Span"] = either(definitions["Span"], {"type": "array"})
    keys = config["properties"]
    for fields in (keys, definitions["Stage"]["properties"]):
        fields["opponents"] = either(fields["opponents"], text, {"type": "array", "items": text})
    rivals = definitions["TD"]["properties"]["kinds"]
    weights = rivals["additionalProperties"]
    rivals["additionalProperties"] = either(weights, text, {"type": "array", "items": text})
    keys["positions"] = either(keys["positions"], text)
    keys["algorithm"] |= {"examples": ours}
    keys["network"] = either(keys["network"], text)
    definitions["Network"]["properties"]["kind"] |= {"examples": list(NETWORKS)}
    # What a game or an algorithm of one's own takes is not known here.
    config["allOf"] = [
        {
            "if": {"properties": {key: {"not": {"pattern": "[:.]"}}}},
            "then": {"properties": {section: either(*forms, {"type": "null"})}},
        }
        for key, section, forms in [
            ("game", "options", [named[game.Options] for game in games]),
            ("algorithm", "hyperparameters", map(named.get, settings)),
        ]
    ]
    config["properties"] = {key: either(form, {"type": "null"}) for key, form in keys.items()}
    config["properties"]["game"] = text | {"examples": game_names()}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return with_standard_bounds(dialect | config | {"$defs": definitions})


if __name__ == "__main__":
    PATH.write_text(json.dumps(schema(), indent=1) + "\n", encoding="utf-8")
