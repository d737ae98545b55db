"""Collects the mistakes of a study, so that one attempt reports them all."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic import BaseModel

from instances.errors import InputError
from instances.formats.fields import validated


class StudyError(InputError):
    """All the mistakes of a study. Its own file, place and cause are those of the first."""

    mistakes: Sequence[InputError] = ()

    def __str__(self) -> str:
        return "\n".join(map(str, self.mistakes))


class ErrorCollector:
    """Notes each InputError of a study and goes on."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.count = 0
        self._found: dict[tuple[str, str], InputError] = {}

    @contextmanager
    def at(self, place: str = "", point: str = "") -> Iterator[None]:
        """Note an InputError and go on. In a sweep, it is reported at its first point."""
        try:
            yield
        except InputError as error:
            inner = "" if error.file or (place and error.place == "top level") else error.place
            cause = str(error) if error.file else error.cause
            where = ".".join(filter(None, (place, inner)))
            located = InputError(f"{cause} (with {point})" if point else cause, where, self.file)
            self._found.setdefault((where, cause), located)
            self.count += 1

    def valid_fields(
        self,
        model: type[BaseModel],
        written: Mapping[str, Any],
        required: Mapping[str, Any],
        place: str = "",
        point: str = "",
    ) -> dict[str, Any]:
        """The fields that are valid, each judged alone, with stand-ins for the `required`."""
        valid = {}
        for key, value in written.items():
            with self.at(place, point):
                validated(model, {**required, key: value})
                valid[key] = value
        return valid

    def raise_all(self) -> None:
        if found := list(self._found.values()):
            error = StudyError(found[0].cause, found[0].place, self.file)
            error.mistakes = found
            raise error
