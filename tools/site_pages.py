"""A MkDocs hook: the README, and the files outside docs/ that pages link to, join the site.

So the same links work in the repository and in the site.
"""

import json
import os
import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).resolve().parents[1]
DOCS, README = ROOT / "docs", ROOT / "README.md"
LINK = re.compile(r"(?<=\]\()(?!https?:)[^)#\s]+")


def on_files(files, config):
    waiting, seen = [README, *DOCS.glob("*.md")], set()
    while waiting:
        if (path := waiting.pop()) in seen:
            continue
        seen.add(path)
        text, links = _page(path)
        waiting += [link for link in links if link.is_file() and DOCS not in link.parents]
        if original := files.get_file_from_path(_place(path)):
            files.remove(original)
        files.append(File.generated(config, _place(path), content=text))
    return files


def _page(path):
    """A file as a page of the site, and the files that it links to."""
    text, links = path.read_text(encoding="utf-8"), []
    if path.suffix == ".ipynb":
        text = "\n\n".join(map(_cell, json.loads(text)["cells"]))
    elif path.suffix != ".md":
        return f"# {path.relative_to(ROOT)}\n\n````{path.suffix[1:]}\n{text}\n````\n", links

    def moved(link):
        links.append(target := (path.parent / link[0]).resolve())
        return Path(os.path.relpath(_place(target), Path(_place(path)).parent)).as_posix()

    return LINK.sub(moved, text), links


def _cell(cell):
    source = "".join(cell["source"])
    return f"```python\n{source}\n```" if cell["cell_type"] == "code" else source


def _place(path):
    if path == README:
        return "index.md"
    if DOCS in path.parents:
        return path.relative_to(DOCS).as_posix()
    return f"source/{path.relative_to(ROOT).as_posix().removesuffix('.md')}.md"
