"""The blocks of docs/measurements.md that commands write.

A block stands between the comments `<!-- NAME -->` and `<!-- end of NAME -->`.
"""

import re
from collections.abc import Sequence
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "measurements.md"


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A table whose numbers are aligned to the right. It leaves out any column that is empty."""
    columns = [index for index in range(len(header)) if any(row[index] for row in rows)]
    rule = ["--:" if _holds_numbers(column) else "---" for column in zip(*rows, strict=True)]
    lines = [" | ".join(line[index] for index in columns) for line in (header, rule, *rows)]
    return "".join(f"| {line} |\n" for line in lines)


def _holds_numbers(column: Sequence[str]) -> bool:
    return any(re.match(r"[*+-]*\d", cell) for cell in column)


def _block(name: str, page: str) -> re.Match[str]:
    found = re.search(f"<!-- {name} -->\n(.*?)<!-- end of {name} -->", page, re.DOTALL)
    if found is None:
        raise LookupError(f"{PAGE} has no block called {name!r}.")
    return found


def published(name: str) -> str:
    """The text of a block, which ends in one newline."""
    return _block(name, PAGE.read_text(encoding="utf-8"))[1].strip() + "\n"


def publish(name: str, text: str) -> None:
    """Replace the text of a block."""
    page = PAGE.read_text(encoding="utf-8")
    start, end = _block(name, page).span(1)
    PAGE.write_text(f"{page[:start]}\n{text.strip()}\n\n{page[end:]}", encoding="utf-8")
