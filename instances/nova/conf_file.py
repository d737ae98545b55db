"""oslo.config's parser, made to keep line numbers and to quote nothing."""

from pathlib import Path
from typing import NamedTuple

from oslo_config import iniparser

from instances.errors import InputError
from instances.formats.files import read_text

MOST_CHARACTERS = 4 * 2**20  # many times the commented sample file


class Setting(NamedTuple):
    """One `key = value` of a file, and where it stands."""

    section: str
    key: str
    value: str
    file: Path
    line: int

    @property
    def place(self) -> str:
        return f"{self.file}: line {self.line}"


def read_settings(path: Path) -> list[Setting]:
    text = read_text(path)
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"it is larger than the limit of {MOST_CHARACTERS >> 20} MiB", file=path)
    parser = _Parser(path)
    try:
        parser.parse(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"))
    except iniparser.ParseError as error:
        fault = InputError(f"Nova cannot parse this: {error.msg}", f"line {error.lineno}", path)
    else:
        return parser.settings
    raise fault  # out here it has no link to oslo's error, which quotes the line


class _Parser(iniparser.BaseParser):
    def __init__(self, path: Path) -> None:
        self.settings: list[Setting] = []
        self._path, self._section, self._start = path, "", 0

    def _split_key_value(self, line: str) -> tuple[str, list[str]]:
        self._start = self.lineno
        return super()._split_key_value(line)

    def new_section(self, section: str) -> None:
        self._section = section if section == "DEFAULT" else section.lower()

    def assignment(self, key: str, value: list[str]) -> None:
        if not self._section:
            raise iniparser.ParseError("an option comes before any [section]", self._start, "")
        self.settings.append(Setting(self._section, key, "\n".join(value), self._path, self._start))
