"""A Griffe extension, so that the reference shows the source as it is written here."""

import ast
import io
import re
import tokenize
from itertools import takewhile

import griffe


class AsWritten(griffe.Extension):
    """Turns attributes' comments into docstrings, hides internals, and fences doctests."""

    def on_attribute_instance(self, *, node, attr, agent, **_):
        """The comment above an attribute, or else the one after it, is its docstring."""
        if attr.docstring or not isinstance(node, ast.AST):
            return

        lines = agent.code.splitlines()
        statement = io.StringIO("\n".join(lines[node.lineno - 1 : node.end_lineno]))
        tokens = tokenize.generate_tokens(statement.readline)
        after = [token.string for token in tokens if token.type == tokenize.COMMENT]

        lines_upwards = map(str.strip, reversed(lines[: node.lineno - 1]))
        above = list(takewhile(lambda line: line.startswith("#"), lines_upwards))[::-1]

        comments = [line for line in above or after if not re.match(r"# (type:|noqa)", line)]
        if text := " ".join(line.removeprefix("# ") for line in comments):
            text = re.sub(r"^\(.*?\)", r"`\g<0>`", text)  # a routine's arguments
            sentence = f"{text[0].upper()}{text[1:].removesuffix('.')}."
            attr.docstring = griffe.Docstring(sentence, parent=attr)

    def on_class_members(self, *, cls, **_):
        """Leave out the attributes that `__init__` sets with neither a comment nor a type."""
        for name, member in list(cls.members.items()):
            is_set_in_init = not member.is_alias and member.labels == {"instance-attribute"}
            if is_set_in_init and not (member.docstring or member.annotation):
                cls.del_member(name)

    def on_instance(self, *, obj, **_):
        """Put each doctest in a code fence, since Markdown would take `>>>` for a quotation."""
        if obj.docstring:
            doctest = re.compile(r"^>>> .*(\n.+)*", re.MULTILINE)
            obj.docstring.value = doctest.sub(r"```pycon\n\g<0>\n```", obj.docstring.value)
