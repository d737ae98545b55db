"""Reads the scheduling options of a nova.conf, or of a folder of them, and drops the rest."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from oslo_config import iniparser
from pydantic import ValidationError

from instances.errors import InputError, nearest
from instances.formats.files import FilePath, read_text
from instances.formats.schema import AliasSpec
from instances.nova.config import OPTIONS, NovaConfig
from instances.nova.findings import ConfigFinding

MOST_CHARACTERS = 4 * 2**20  # many times the commented sample file

_FIELDS = {(option.section, option.key or name): name for name, option in OPTIONS.items()}
_PLACES = {name: f"[{option.section}] {option.key or name}" for name, option in OPTIONS.items()}
_ALIAS_KEYS = {("pci", "alias"), ("DEFAULT", "pci_alias")}
_RENAMED = {
    "scheduler_available_filters": "available_filters",
    "scheduler_default_filters": "enabled_filters",
    "scheduler_host_subset_size": "host_subset_size",
    "scheduler_max_attempts": "max_attempts",
    "scheduler_weight_classes": "weight_classes",
}
_ONCE_IN_DEFAULT = {
    "disk_weight_multiplier",
    "io_ops_weight_multiplier",
    "isolated_hosts",
    "isolated_images",
    "max_instances_per_host",
    "max_io_ops_per_host",
    "ram_weight_multiplier",
}
_RATIOS = {
    f"{initial}{resource}_allocation_ratio"
    for initial in ("", "initial_")
    for resource in ("cpu", "ram", "disk")
}
_SCHEDULER_SECTIONS = ("filter_scheduler", "scheduler")
# Other sections have options of these names too.
_SHARED_NAMES = {"default_availability_zone", "max_attempts"}
_IRRELEVANT = {"discover_hosts_in_cells_interval", "workers"}
_GONE = {
    "baremetal_enabled_filters",
    "driver",
    "host_manager",
    "periodic_task_interval",
    "query_placement_for_availability_zone",
    "scheduler_driver",
    "use_baremetal_filters",
}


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


class _Parser(iniparser.BaseParser):
    """oslo.config's parser, made to keep line numbers."""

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


def read_nova_conf(path: FilePath) -> NovaConfig:
    """No value of any other option reaches the result, a warning or an error."""
    settings = read_settings(Path(path))
    given: dict[str, list[Setting]] = {}
    aliases: list[AliasSpec] = []
    ignored: list[ConfigFinding] = []
    for setting in settings:
        if name := _FIELDS.get(setting[:2]):
            given.setdefault(name, []).append(setting)
        elif setting[:2] in _ALIAS_KEYS:
            aliases += [_alias(setting)] if setting.value else []
        else:
            ignored += _ignored(setting)
    if not (given or aliases or ignored):
        message = "no scheduling option is set, so Nova's defaults apply"
        ignored.append(ConfigFinding("nothing-set", str(path), message, place=str(path)))
    values = {name: _value(name, found) for name, found in given.items()}
    config = NovaConfig(aliases=tuple(aliases), ignored=tuple(ignored), written=frozenset(values))
    return replace(config, from_file=True, source=str(Path(path).absolute()), **values)


def read_settings(path: Path) -> list[Setting]:
    """All that the scheduler's files set, secrets included."""
    return [setting for file in _files(path) for setting in _read_settings(file)]


def read_max_limit(path: FilePath) -> int | None:
    """The most entries that Nova's API gives in one reply, if these files set it."""
    files = _files(Path(path), "nova-api")
    settings = [setting for file in files for setting in _read_settings(file)]
    for key in ("api", "max_limit"), ("DEFAULT", "osapi_max_limit"):
        if values := [setting.value for setting in settings if setting[:2] == key]:
            return int(values[-1]) if values[-1].isdecimal() and len(values[-1]) < 19 else None
    return None


def _files(path: Path, program: str = "nova-scheduler") -> list[Path]:
    """The files that oslo.config reads for a program, in order. With no nova.conf, all count."""
    if not path.is_dir():
        return [path]
    patterns = ["*.conf", "nova.conf.d/*.conf"]
    if (path / "nova.conf").is_file():
        names = "nova.conf", f"{program}.conf"
        patterns = [*names, *(f"{name}.d/[!.]*.conf" for name in names)]
    found = [file for pattern in patterns for file in sorted(path.glob(pattern)) if file.is_file()]
    if not found:
        raise InputError("this folder has no .conf file", file=path)
    return found


def _read_settings(path: Path) -> list[Setting]:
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


def _value(name: str, settings: list[Setting]) -> Any:
    if OPTIONS[name].repeats:
        return tuple(item for setting in settings for item in _parsed(name, setting))
    return _parsed(name, settings[-1])


def _parsed(name: str, setting: Setting) -> Any:
    if setting.value.startswith("$"):
        raise _fault(setting, "a $reference to another option is not followed; write the value")
    try:
        return OPTIONS[name].parse(setting.value)
    except InputError as error:
        raise _fault(setting, error.cause) from None


def _fault(setting: Setting, cause: str) -> InputError:
    place = f"line {setting.line}, [{setting.section}] {setting.key}"
    return InputError(cause, place, setting.file)


def _alias(setting: Setting) -> AliasSpec:
    try:
        written = json.loads(setting.value)
    except (ValueError, RecursionError):
        written = None
    if not isinstance(written, dict):
        raise _fault(setting, "it must be one JSON object, with double quotes")
    kept = {key: written[key] for key in AliasSpec.model_fields if key in written}
    if isinstance(kept.get("traits"), str):  # a name may hold spaces here
        kept["traits"] = [trait.strip() for trait in kept["traits"].split(",") if trait.strip()]
    try:
        return AliasSpec.model_validate(kept)
    except ValidationError as error:
        wrong = dict.fromkeys(str(fault["loc"][0]) for fault in error.errors() if fault["loc"])
    raise _fault(setting, f"the alias has no valid {', '.join(wrong) or 'fields'}")


def _ignored(setting: Setting) -> Iterator[ConfigFinding]:
    """Only names known here are repeated: a stray line of a secret parses as a key too."""
    section, key = setting.section, setting.key.lower().replace("-", "_")
    scheduling = section in _SCHEDULER_SECTIONS
    release = ""
    if key in _RENAMED:
        release, why = "Xena", f"since Xena it is {_PLACES[_RENAMED[key]]}"
    elif key in _PLACES and (scheduling or key not in _SHARED_NAMES or section == "DEFAULT"):
        release = "Xena" if section == "DEFAULT" and key in _ONCE_IN_DEFAULT else ""
        why = f"it is read only as {_PLACES[key]}"
    elif key in _RATIOS and scheduling:
        why = "ratios belong in [DEFAULT] on each compute node"
    elif key in _GONE and (scheduling or key == "scheduler_driver"):
        why = "the option was removed"
    elif scheduling and key not in _IRRELEVANT:
        near = nearest(key[:100], _PLACES, cutoff=0.8)
        key = "an unknown option"
        why = f"did you mean {_PLACES[near]}?" if near else "Nova 34 has none of that name"
    else:
        return
    known = scheduling or section == "DEFAULT" or any(section == s for s, _ in _FIELDS)
    subject = f"{key} in [{section}]" if known else f"{key} in this section"
    message = f"Nova ignores {subject}: {why}"
    yield ConfigFinding("ignored-option", subject, message, release, setting.place, (section, key))
