"""A Griffe extension, so that the reference shows the source as it is written here."""

import ast
import io
import re
import tokenize
from itertools import takewhile

import griffe


class AsWritten(griffe.Extension):
    def on_attribute_instance(self, *, node, attr, agent, **_):
        """The comment above an attribute, or else the one after it, is its docstring."""
        if attr.docstring or not isinstance(node, ast.AST):
            return
        lines = agent.code.splitlines()
        own = io.StringIO("\n".join(lines[node.lineno - 1 : node.end_lineno]))
        tokens = tokenize.generate_tokens(own.readline)
        after = [token.string for token in tokens if token.type == tokenize.COMMENT]
        earlier = map(str.strip, reversed(lines[: node.lineno - 1]))
        above = list(takewhile(lambda line: line.startswith("#"), earlier))[::-1]
        comments = [line for line in above or after if not re.match(r"# (type:|noqa)", line)]
        if text := " ".join(line.removeprefix("# ") for line in comments):
            text = re.sub(r"^\(.*?\)", r"`\g<0>`", text)  # a routine's arguments
            sentence = f"{text[0].upper()}{text[1:].removesuffix('.')}."
            attr.docstring = griffe.Docstring(sentence, parent=attr)

    def on_class_members(self, *, cls, **_):
        """What `__init__` sets with no word about it is left out. Declared fields stay."""
        for name, member in list(cls.members.items()):
            is_set = not member.is_alias and member.labels == {"instance-attribute"}
            if is_set and not (member.docstring or member.annotation):
                cls.del_member(name)

    def on_instance(self, *, obj, **_):
        """A doctest is a block of code, where Markdown would take it for a quotation."""
        if obj.docstring:
            doctest = re.compile(r"^>>> .*(\n.+)*", re.MULTILINE)
            obj.docstring.value = doctest.sub(r"```pycon\n\g<0>\n```", obj.docstring.value)
