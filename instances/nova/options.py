"""How an option's value is read from the text of a nova.conf, and written back."""

import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from instances.errors import InputError
from instances.model import names


@dataclass(frozen=True)
class Opt:
    """An option, as oslo.config calls it: where it stands in nova.conf, and how it is read."""

    section: str
    parser: Callable[[str], Any]
    """Its errors never quote the value, into which an indented secret may have run."""
    key: str = ""
    """Its name in nova.conf, where that is not the name of the field."""
    proposed: bool = False
    """Stock Nova does not have it."""
    repeats: bool = False
    least: int | None = None

    def parse(self, text: str) -> Any:
        value = self.parser(text)
        if self.least is not None and value < self.least:
            raise _bad(text, f"at least {self.least}")
        return value


def text_of(value: object) -> str:
    """A Python value as nova.conf would give it."""
    if isinstance(value, Mapping):
        value = tuple(value.items())
    if isinstance(value, list | tuple):
        return ",".join("=".join(map(str, v)) if isinstance(v, tuple) else str(v) for v in value)
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def _bad(text: str, expected: str) -> InputError:
    if "\n" in text:
        return InputError(f"it must be {expected}; an indented line below has become part of it")
    if "#" in text or ";" in text:
        return InputError(f"it must be {expected}; a comment needs a line of its own")
    return InputError(f"it must be {expected}")


def boolean(text: str) -> bool:
    if text.lower() not in ("true", "1", "on", "yes", "false", "0", "off", "no"):
        raise _bad(text, "true or false")
    return text.lower() in ("true", "1", "on", "yes")


def boolean_or_auto(text: str) -> bool | None:
    return None if text.lower() in ("", "auto") else boolean(text)


def number(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        raise _bad(text, "a number, such as 1.5") from None
    if not math.isfinite(value):
        raise _bad(text, "a finite number")
    return value


def whole(text: str) -> int:
    if not re.fullmatch(r"[-+]?[0-9]{1,18}", text.strip()):
        raise _bad(text, "a whole number")
    return int(text)


def candidate_order(text: str) -> str:
    if text.lower() not in ("first", "pack", "spread"):
        raise _bad(text, "one of first, pack, spread")
    return text.lower()


def word(text: str) -> str:
    if re.search(r"[\s=]", text):
        raise _bad(text, "one word")
    return text


def zone(text: str) -> str:
    """The sample file writes an unset zone as `<None>`."""
    if "\n" in text:
        raise _bad(text, "the name of a zone")
    return "" if text == "<None>" else text


def json_line(text: str) -> str:
    """JSON on one line. Nova still starts with other text here, but that may hold a secret."""
    if "$" in text:
        raise _bad(text, "free of $, since a reference to another option is not followed")
    try:
        json.loads(text or "0")
    except (ValueError, RecursionError):
        return "unreadable"
    return text.replace("\n", " ")


def json_lines(text: str) -> tuple[str, ...]:
    """One value of an option that repeats."""
    return (json_line(text),) if text else ()


def _listed(text: str, pattern: str, expected: str) -> tuple[str, ...]:
    items = tuple(filter(None, (item.strip() for item in text.split(","))))
    if not all(re.fullmatch(pattern, item) for item in items):
        raise _bad(text, f"{expected}, with commas between them")
    return items


class_names = partial(_listed, pattern=r"[A-Za-z_][\w.]*", expected="class names")
words = partial(_listed, pattern=r"[\w.-]+", expected="names")


def weights(text: str) -> tuple[tuple[str, float], ...]:
    pairs = (
        item.split("=") for item in _listed(text, r"[\w.:-]+ *= *[-+0-9.eE]+", "NAME=NUMBER pairs")
    )
    return tuple({name.strip(): number(value) for name, value in pairs}.items())


def class_weights(text: str) -> tuple[tuple[str, float], ...]:
    return tuple((names.resource_class(name), value) for name, value in weights(text))
