"""Read a guide of the manual as the files that it has a user save, and the commands to run."""

import re
import shlex
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
# A block is a file if its first line is a comment with the file's name.
FILE = re.compile(r"```\w+\n(# ([\w.]+)\n.*?)```", re.DOTALL)
SCRIPT = re.compile(r"```sh\n(.*?)```", re.DOTALL)


def text_of(guide: str) -> str:
    return (DOCS / f"guide-{guide}.md").read_text(encoding="utf-8")


def save_files(guide: str, folder: Path) -> None:
    for content, name in FILE.findall(text_of(guide)):
        (folder / name).write_text(content, encoding="utf-8")


def commands_of(guide: str) -> list[list[str]]:
    """The words of each command, in order, without the leading `gravity`."""
    script = "".join(SCRIPT.findall(text_of(guide))).replace("\\\n", "")
    return [shlex.split(line.removeprefix("gravity ")) for line in script.splitlines()]
