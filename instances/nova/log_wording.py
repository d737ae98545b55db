"""Turns a message's wording, with its fields in braces, into a search in a squeezed record."""

import re
from collections.abc import Iterator
from string import Formatter

from instances.nova.log_records import LogRecord

_MOST_SEARCHED = 4000  # a filter's message on one host ends within this many characters
NAME = r"[\w.:@-]{1,255}"
_NUMBER = r"\d{1,18}"
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_FIELDS = {
    **dict.fromkeys(
        ("needed", "free", "total", "extra", "usage", "limit"), rf"-?{_NUMBER}(?:\.{_NUMBER})?"
    ),
    **dict.fromkeys(("count", "wanted", "amount", "start", "end", "number", "memory"), _NUMBER),
    **dict.fromkeys(("used", "capacity"), rf"{_NUMBER}(?:\.{_NUMBER})?"),
    **dict.fromkeys(("host", "node"), rf"{NAME}?"),
    **dict.fromkeys(("instance", "provider", "cell", "group", "network"), _UUID),
    **dict.fromkeys(("resource", "trait"), r"[A-Z][A-Z0-9_]{0,253}[A-Z0-9]"),
    "hosts": r"[\w.:@,-]{1,2000}",  # only white space shows where these end
    "pages": r"-[123]|[1-9]\d{0,17}",
    "policy": "require|isolate|prefer",
    "flavor": "flavor|instance_type",  # the word changed in Xena
    "filter": r"[A-Z]\w{0,99}?",
    "query": r"[\w%=&:,!.+-]{1,8000}+",
    "kind": "required|forbidden",
    "key": r"[\w.:/-]{1,255}?",
    **dict.fromkeys(("asked", "found"), r"[^\[\]{}]{1,255}?"),
    **dict.fromkeys(("names", "others"), r"(?:set\()?[\[{(][\w.:@,'()\[\]{}-]{0,2000}[\]})]|None"),
    "cpus": r"set\(\[[\d,]{0,8000}+\]\)",
    "state": rf"\((?P<host>{NAME}),{NAME}\)ram:-?{_NUMBER}(?:MB)?disk:-?{_NUMBER}(?:MB)?"
    rf"io_ops:(?P<io_ops>{_NUMBER})instances:(?P<guests>{_NUMBER})"
    rf"(?:,allocation_candidates:{_NUMBER})?",
    "leading": rf"(?:^|(?<=\]))(?P<host>{NAME}),{NAME}?",  # a host and node that open a message
    "values": r"(?:\{|set\(\[)u?(?P<found>'[^\[\]{}]{0,1000}')(?:\}|\]\))",
    "image": r"ImageMetaProps\(.{0,8000}?\)",
    "platforms": r"\[[\w',()\[\]]{0,8000}\]",
    "no_more": r"(?![.:])",
    "before_memory": r"[\w':,]{0,1000}?",
    # What may follow an empty reason: no word, or the next part of a traceback, fault or line.
    "no_reason": r"(?![A-Za-z])|(?=n?Traceback|n?nova\.|NoValidHost|Novalidhostwas|Code|Details"
    r"|File\"|\w{1,80}/[\w/.-]{1,255}\.py:)",
}
_QUOTED = re.compile(rf"'({NAME})'")
_LISTED = re.compile(rf"{NAME}(?:,\s{{0,20}}{NAME}){{0,9999}}")


class Wording:
    """A message as Nova words it. Every repeat in its pattern is bounded."""

    def __init__(self, text: str) -> None:
        parts = [(words.replace(" ", ""), name) for words, name, _, _ in Formatter().parse(text)]
        self._clue = max((words.strip("'") for words, _ in parts), key=len)  # quick to look for
        self._pattern = re.compile(
            "".join(
                re.sub(r"(\\[\[(]|^)'", r"\1u?'", re.escape(words))  # Python 2 wrote u'text'
                + (f"(?P<{name}>{_FIELDS[name]})" if name else "")
                for words, name in parts
            )
        )

    def matches(self, record: LogRecord) -> Iterator[re.Match[str]]:
        found = self._clue in record.squeezed
        return self._pattern.finditer(record.squeezed) if found else iter(())


def with_spaces(value: str, record: LogRecord) -> str:
    """A value as it was logged. Squeezing took its spaces, and those of a wrap stay out."""
    found = re.search(r"\s{0,8}".join(map(re.escape, value)), record.text[:_MOST_SEARCHED])
    return re.sub(r"\n\s*", "", found[0]) if found else value


def quoted_names(value: str) -> list[str]:
    """The names in a list or set as Python prints it."""
    return _QUOTED.findall(value)


def listed_hosts(value: str, record: LogRecord) -> list[str]:
    """The names in the field `hosts`, without any words that followed them."""
    found = _LISTED.match(with_spaces(value, record))
    return [name.strip().rstrip(".") for name in found[0].split(",")] if found else []
