"""Write configs/schema.json, from which editors complete and check a training config."""

import json
from pathlib import Path
from typing import Any

from pydantic.json_schema import models_json_schema

from gravity_env.games import GAMES, game_names
from gravity_training import Config
from gravity_training.hyperparameters import BY_ALGORITHM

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
    models = [Config, *BY_ALGORITHM.values(), *(game.Options for game in GAMES)]
    references, top = models_json_schema([(model, "validation") for model in models])
    named = {model: references[model, "validation"] for model in models}
    definitions, text = top["$defs"], {"type": "string"}
    config = definitions.pop("Config")
    for name, definition in definitions.items():
        fields = definition["properties"]
        if name.startswith("Schedule"):
            definitions[name] = either(fields["start"], definition)
        if "layout" in fields:
            fields["layout"] = either(fields["layout"], text)
    del definitions["Network"]["required"]
    definitions["Span"] = either(definitions["Span"], {"type": "array"})
    keys = config["properties"]
    for fields in (keys, definitions["Stage"]["properties"]):
        fields["opponents"] = either(fields["opponents"], text, {"type": "array", "items": text})
    keys["options"] = either(*(named[game.Options] for game in GAMES))
    keys["hyperparameters"] = either(*map(named.get, dict.fromkeys(BY_ALGORITHM.values())))
    config["properties"] = {key: either(form, {"type": "null"}) for key, form in keys.items()}
    config["properties"]["game"] = text | {"examples": game_names()}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return with_standard_bounds(dialect | config | {"$defs": definitions})


if __name__ == "__main__":
    PATH.write_text(json.dumps(schema(), indent=1) + "\n", encoding="utf-8")
