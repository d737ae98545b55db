"""Seeded damage to valid input. `PLANNER_FUZZ=20 pytest tests/fuzz` tries 20 times as many."""

import copy
import json
import os
import re
import signal
from contextlib import contextmanager

SCALE = float(os.environ.get("PLANNER_FUZZ", "1"))

NUMBERS = [0, -1, 1, 3, 65, 0.5, 1e-320, 2**20, 2**31, 2**64, 1e308, 10**400]
NUMBERS += [float("nan"), float("inf")]
WORDS = [
    *map(str, NUMBERS),
    *("", " ", "\t", "\r", "\n", "\0", "\x85", "\ufeff", "\ud800", "\\ud800", "²", "٣", "ß"),
    *"\"'\\,;:=|[]{}()$%#^!*/+-.",
    *("None", "null", "NULL", "true", "[]", "{}", "{1}", "[[1]]", "{'a': {}}", "1e999", "0x10"),
    *("9" * 5000, "0x" + "f" * 5000, "x" * 256, "[" * 2000, "1" + "0" * 30),
]
VALUES = [*NUMBERS, *WORDS, None, True, [], {}, [None], [[]], [{}], {"": None}, {"a": {"b": []}}]

_TOKEN = re.compile(r"\w+|\s+|.")


class Hang(BaseException):
    """Not an Exception, so that no reader can catch it."""


@contextmanager
def no_hang(cpu_seconds=5):
    """For work of milliseconds. It counts CPU time, so a busy machine does not trip it."""

    def stop(*_):
        raise Hang

    previous = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, cpu_seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


def damaged(text, random):
    """JSON mostly stays JSON, so that the damage reaches the code behind the parser."""
    if text.lstrip().startswith(("[{", "[\n", "{")) and random.random() < 0.85:
        try:
            return json.dumps(damaged_document(json.loads(text), random))
        except (ValueError, RecursionError):
            pass
    lines = text.split("\n")
    at = random.randrange(len(lines))
    match random.randrange(12):
        case 0:
            del lines[at]
        case 1:
            lines.insert(at, random.choice(lines))
        case 2:
            return text[: random.randrange(len(text) + 1)]
        case _:
            lines[at] = _damaged_line(lines[at], random)
    return "\n".join(lines)


def _damaged_line(line, random):
    cells = line.split("\t")
    if documents := [at for at, cell in enumerate(cells) if cell.startswith(("{", "[{"))]:
        at = random.choice(documents)
        if len(cells) > 1:
            cells[at] = damaged(cells[at], random)
            return "\t".join(cells)
    tokens = _TOKEN.findall(line) or [""]
    words = [at for at, token in enumerate(tokens) if token[:1].isalnum()]
    at = random.choice(words if words and random.random() < 0.7 else range(len(tokens)))
    tokens[at] = random.choice(WORDS if random.random() < 0.8 else tokens)
    return "".join(tokens)


def damaged_document(document, random):
    root = [copy.deepcopy(document)]
    slots = list(_slots(root))
    parent, key = random.choice(slots)
    match random.randrange(8):
        case 0 if parent is not root:
            del parent[key]
        case 1 if isinstance(parent, dict):
            parent[random.choice(WORDS)] = parent.pop(key)
        case 2:
            other, other_key = random.choice(slots)
            parent[key] = copy.deepcopy(other[other_key])
        case 3 | 4 if isinstance(parent[key], str):
            parent[key] = damaged(parent[key], random)
        case 3 | 4 | 5 if isinstance(parent[key], int | float):
            parent[key] = random.choice(NUMBERS)
        case _:
            parent[key] = random.choice(VALUES)
    return root[0]


def _slots(parent):
    for key in parent if isinstance(parent, dict) else range(len(parent)):
        yield parent, key
        if isinstance(parent[key], dict | list):
            yield from _slots(parent[key])
