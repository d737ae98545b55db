"""One row of the client's output. Each format has its own spelling of nulls, lists and maps."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass
from math import isfinite
from typing import Any

from instances.errors import InputError
from instances.formats.csv_file import parse_whole

_PAIR = re.compile(r"([^=']+)=(?:'(.*?)')?(?:,(?=[^=']+=(?:'|,|$))|\s*$)", re.DOTALL)


def column_key(title: str) -> str:
    """The same for `Project ID`, `Project Id` and `project_id`, wrapped or not."""
    return re.sub(r"[^a-z0-9]", "", title.casefold())


@dataclass(frozen=True)
class OutputRow:
    """One row, or one `show`. Its errors name the file, the place and the column."""

    file: str
    place: str
    values: Mapping[str, Any]
    """The cells, by `column_key`."""

    def has(self, column: str) -> bool:
        return column_key(column) in self.values

    def error(self, column: str, cause: str) -> InputError:
        return InputError(cause, f"{self.place}, column {column}", self.file)

    def _value(self, column: str) -> Any:
        value = self.values.get(column_key(column))
        return None if value in ("", "None") else value

    def text(self, *columns: str) -> str | None:
        """The text of the first of these columns that has a value."""
        for column in columns:
            if isinstance(value := self._value(column), dict | list):
                raise self.error(column, "should be a text or a number")
            if value is not None:
                return str(value)
        return None

    def name(self, column: str) -> str:
        if (text := self.text(column)) is None:
            raise self.error(column, "is empty" if self.has(column) else "is missing")
        return text

    def whole(self, column: str, default: int | None = None) -> int:
        if default is not None and self.text(column) is None:
            return default
        text = self.name(column)
        try:
            return parse_whole(text)
        except InputError as error:
            raise self.error(column, error.cause) from None

    def ratio(self, column: str) -> float:
        text = self.name(column)
        try:
            number = float(text.replace(",", "."))
        except ValueError:
            number = 0
        if not (isfinite(number) and number > 0):
            raise self.error(column, f"should be a number above 0; got {text[:60]!r}")
        return number

    def choice(self, column: str, yes: str, no: str) -> bool | None:
        text = (self.text(column) or "").lower()
        if text not in (yes, no, ""):
            raise self.error(column, f"should be {yes} or {no}; got {text[:60]!r}")
        return text == yes if text else None

    def items(self, column: str) -> list[str]:
        value = self._value(column) or []
        if isinstance(value, str):
            value = self._literal(column, value) if value[0] == "[" else value.split(",")
        if not isinstance(value, list):
            raise self.error(column, "should be a list")
        return [text for item in value if (text := str(item).strip())]

    def mapping(self, column: str) -> dict[str, Any]:
        value = self._value(column) or {}
        if isinstance(value, str):
            value = self._literal(column, value) if value[0] == "{" else self._pairs(column, value)
        if not isinstance(value, dict):
            raise self.error(column, "should be a map")
        return {str(key): item for key, item in value.items()}

    def texts(self, column: str) -> dict[str, str]:
        return {key: "" if v is None else str(v) for key, v in self.mapping(column).items()}

    def within(self, column: str, value: Any) -> "OutputRow":
        """A map inside a cell, to be read as a row is."""
        if not isinstance(value, dict):
            raise self.error(column, "should hold maps")
        values = {column_key(str(key)): item for key, item in value.items()}
        return OutputRow(self.file, f"{self.place}, in {column}", values)

    def _literal(self, column: str, text: str) -> Any:
        try:
            value = ast.literal_eval(text)
            repr(value)  # a long hex number parses, but has too many digits to print
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            raise self.error(column, "is cut off or garbled; save it with `-f json`") from None
        return value

    def _pairs(self, column: str, text: str) -> dict[str, str]:
        pairs, start = {}, 0
        while start < len(text):
            if not (pair := _PAIR.match(text, start)):
                raise self.error(column, "should be key='value' pairs; save it with `-f json`")
            pairs[pair[1].strip()], start = pair[2] or "", pair.end()
        return pairs
