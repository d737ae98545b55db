"""Gives an operator's classes the options of one policy, through oslo.config's global CONF."""

import inspect
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from instances.errors import InputError
from instances.nova.config import OPTIONS, NovaConfig
from instances.nova.reader import read_settings

Names = tuple[tuple[str, str], ...]
"""The section and key of an option, and then its deprecated ones."""
Read = tuple[tuple[Names, object], ...]
"""Options that were read, each with the values that it had."""

_WITHHELD = "withheld"


class ConfSource:
    """A source that CONF asks when an option is read. Secret options keep their defaults."""

    def __init__(self, config: NovaConfig) -> None:
        self._values: dict[tuple[str, str], list[Any]] = {}
        for setting in read_settings(Path(config.source)) if config.source else ():
            self._values.setdefault(setting[:2], []).append(setting.value)
        for name, option in OPTIONS.items():
            value: Any = getattr(config, name)
            if isinstance(value, tuple):
                value = [v if isinstance(v, str) else "{}={}".format(*v) for v in value]
            values = value if option.repeats else [value]
            if isinstance(value, int | float) or (name in config.written and value is not None):
                self._values[option.section, option.key or name] = values
        self._read: dict[Names, object] = {}

    @staticmethod
    def read_so_far() -> Read:
        """What has been read through the source that is in force."""
        sources = (s for s in _conf()._sources if isinstance(s, ConfSource))
        return tuple(entry for source in sources for entry in source._read.items())

    def apply(self) -> None:
        """Takes the place of any other policy's source, and makes CONF forget that one's values."""
        conf = _conf()
        if self not in conf._sources:
            conf._sources[:] = [*(s for s in conf._sources if not isinstance(s, ConfSource)), self]
            conf._ConfigOpts__cache.clear()
            conf._ConfigOpts__drivers_cache.clear()

    def get(self, group: str | None, name: str, option: Any) -> tuple[object, None]:
        unset = import_module("oslo_config.sources")._NoValue, None
        if _library_is_loading():
            return unset
        old = ((o.group or group, o.name or name) for o in option.deprecated_opts)
        names = tuple((_section(section), key) for section, key in ((group, name), *old))
        values = self._lookup(names)
        self._read[names] = _WITHHELD if values and option.secret else values
        if not values or option.secret:
            return unset
        try:
            for value in values if option.multi else values[-1:]:
                if "$" not in str(value):  # oslo.config first puts in the option that it names.
                    option.type(value)
        except (TypeError, ValueError):  # its text may quote the value
            raise InputError(f"{_title(names)} has a value that Nova would refuse") from None
        return list(values) if option.multi else values[-1], None

    def adopt(self, read: Read) -> None:
        """Checks that the options which a file read as it loaded have the same values here."""
        for names, values in read:
            if values not in (_WITHHELD, self._lookup(names)):
                raise ValueError(
                    f"its file read {_title(names)} as it loaded, when that had another value; "
                    "read it in a method, or use the file only as NOVA.CONF+FILE.py:NAME"
                )
            self._read[names] = values

    def withheld(self) -> Iterator[str]:
        """The secret options that are set, and that were read."""
        return (_title(names) for names, values in self._read.items() if values == _WITHHELD)

    def _lookup(self, names: Names) -> tuple[object, ...]:
        return next((tuple(self._values[name]) for name in names if name in self._values), ())


def _conf() -> Any:
    return import_module("oslo_config.cfg").CONF  # It is `nova.conf.CONF`, and needs no Nova.


def _section(group: str | None) -> str:
    return "DEFAULT" if group in (None, "DEFAULT") else str(group).lower()


def _title(names: Names) -> str:
    return "[{}] {}".format(*names[0])


def _library_is_loading() -> bool:
    """Nova and its libraries read options as they are imported, before any file is parsed."""
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return bool(frame and frame.f_globals.get("__name__", "").startswith(("nova.", "oslo_")))
