"""A MkDocs hook that adds an entry to the reference for each name in docs/public.yaml."""

import json
from functools import cache
from pathlib import Path

import griffe
import yaml

ROOT = Path(__file__).resolve().parents[1]
PUBLIC = yaml.safe_load((ROOT / "docs" / "public.yaml").read_text(encoding="utf-8"))
RETURNED = "What the functions return"  # the heading of the classes that a program never names
# These are documented elsewhere, so the reference only says where.
BORROWED = {
    "gravity_env.authoring.Game": "gravity_env.Game",
    "gravity_env.authoring.register_game": "gravity_env.register_game",
    "gravity_env.authoring.int64": "numba.int64",
}


@cache
def source():
    """The two packages, as read from their source."""
    loader = griffe.GriffeLoader(search_paths=[ROOT, ROOT / "training"])
    loader.load("gravity_env")
    loader.load("gravity_training")
    return loader.modules_collection


def members(name, listed):
    """The public members of the class `name`, with the word `fields` spelled out."""
    if "fields" not in listed:
        return listed
    fields = [
        member.name
        for member in source()[name].all_members.values()
        if member.is_attribute and member.annotation and "property" not in member.labels
    ]
    public_fields = [field for field in fields if not field.startswith("_")]
    return public_fields + [member for member in listed if member != "fields"]


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri != "reference.md":
        return markdown
    parts = [markdown]
    for heading, names in PUBLIC.items():
        parts.append(f"## {heading}")
        for name, listed in names.items():
            parts.append(_entry(name, listed, is_named=heading != RETURNED))
    return "\n\n".join(parts)


def _entry(name, listed, is_named):
    if name in BORROWED:
        return f"### `{name}`\n\nThe same as `{BORROWED[name]}`."
    options = {"show_root_full_path": is_named}
    if listed is not None:
        options["members"] = members(name, listed)
        options["inherited_members"] = options["members"]
    return f"::: {name}\n    options: {json.dumps(options)}"
