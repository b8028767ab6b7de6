"""The manual, read as Markdown, and what it takes to run its examples here."""

import os
import re
import sys
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

ROOT = Path(__file__).resolve().parents[1]


class Page:
    def __init__(self, name):
        self.path = ROOT / name
        self._nodes = list(SyntaxTreeNode(MarkdownIt().enable("table").parse(self.path.read_text())).walk())

    def _all(self, *kinds):
        return [node for node in self._nodes if node.type in kinds]

    def blocks(self, language):
        return [node.content for node in self._all("fence") if node.info == language]

    def table(self, *headings):
        """The rows of the one table whose headings start so, each as the plain text of its cells."""
        tables = [
            [[_text(cell) for cell in row.children] for part in table.children for row in part.children]
            for table in self._all("table")
        ]
        [rows] = [rows for head, *rows in tables if tuple(head[: len(headings)]) == headings]
        return rows

    def links(self):
        return [node.attrs.get("href") or node.attrs["src"] for node in self._all("link", "image")]

    def code(self):
        return [node.content for node in self._all("code_inline")]

    def anchors(self):
        """As GitHub makes them, with a number on a heading that has come before."""
        names = [re.sub(r"[^\w -]", "", _text(node).lower()).replace(" ", "-") for node in self._all("heading")]
        return {f"{name}-{names[:at].count(name)}" if name in names[:at] else name for at, name in enumerate(names)}


def _text(node):
    return "".join(part.content for part in node.walk() if part.type in ("text", "code_inline"))


def replacing(text, replacements):
    """Whole words only, and in one pass: for an example's ports, hosts and paths."""
    pattern = "|".join(map(re.escape, sorted(replacements, key=len, reverse=True)))
    return re.sub(rf"(?<!\w)({pattern})(?!\w)", lambda found: str(replacements[found[0]]), text)


def activated(**variables):
    """The environment of a shell in which `hilum` and `python` are the ones under test."""
    return os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])} | variables
