"""A MkDocs hook: the README, and the files outside docs/ that pages link to, join the site.

So the same links work in the repository and in the site.
"""

import json
import os
import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
README = ROOT / "README.md"
LINK = re.compile(r"(?<=\]\()(?!https?:)[^)#\s]+")  # the path in a Markdown link to a local file


def on_files(files, config):
    """Add the README and the linked files to the site, and rewrite the links of every page."""
    waiting = [README, *DOCS.glob("*.md")]
    seen = set()
    while waiting:
        path = waiting.pop()
        if path in seen:
            continue
        seen.add(path)

        text, links = _page(path)
        waiting += [link for link in links if link.is_file() and DOCS not in link.parents]
        if original := files.get_file_from_path(_site_path(path)):
            files.remove(original)
        files.append(File.generated(config, _site_path(path), content=text))
    return files


def _page(path):
    """A file as a page of the site, and the files that it links to."""
    text = path.read_text(encoding="utf-8")
    links = []
    if path.suffix == ".ipynb":
        text = "\n\n".join(map(_cell, json.loads(text)["cells"]))
    elif path.suffix != ".md":
        return f"# {path.relative_to(ROOT)}\n\n````{path.suffix[1:]}\n{text}\n````\n", links

    def relink(link):
        target = (path.parent / link[0]).resolve()
        links.append(target)
        folder = Path(_site_path(path)).parent
        return Path(os.path.relpath(_site_path(target), folder)).as_posix()

    return LINK.sub(relink, text), links


def _cell(cell):
    """A notebook's cell as Markdown."""
    source = "".join(cell["source"])
    return f"```python\n{source}\n```" if cell["cell_type"] == "code" else source


def _site_path(path):
    """Where a file of the repository lies in the site."""
    if path == README:
        return "index.md"
    if DOCS in path.parents:
        return path.relative_to(DOCS).as_posix()
    return f"source/{path.relative_to(ROOT).as_posix().removesuffix('.md')}.md"
