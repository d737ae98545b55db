"""Notes without names. They may name what the instance left out, so unknown words go too."""

import ast
import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

import os_resource_classes

_WORD = re.compile(r"\w(?:[\w.:/@-]*\w)?")
_FIGURE = re.compile(r"[0-9]{1,6}(\.[0-9]+)?")
_NOTE_WRITERS = ("importers", "reshape", "nova")


def without_names(notes: Iterable[str], stand_ins: Mapping[str, str]) -> list[str]:
    def replaced(found: re.Match[str]) -> str:
        word = found[0]
        if _FIGURE.fullmatch(word):
            return word
        return stand_ins.get(word) or (word if word in _own_words() else "***")

    return [_WORD.sub(replaced, note) for note in notes]


@cache
def _own_words() -> frozenset[str]:
    """Those in the importers' texts. A list kept by hand would fall behind them."""
    package = Path(__file__).parents[1]
    texts = (
        node.value
        for folder in _NOTE_WRITERS
        for file in (package / folder).rglob("*.py")
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    )
    words = {word for text in texts for word in _WORD.findall(text)}
    return frozenset(words | {f"{word}s" for word in words} | {*os_resource_classes.STANDARDS})
