"""From a study as written to its scenarios, with every sweep point spelt out and checked."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

from instances.errors import InputError
from instances.formats.fields import validated
from instances.model.names import refuse_duplicates
from instances.studies.errors import ErrorCollector
from instances.studies.schema import MOST_RUNS, Changes, Scenario, Study
from instances.studies.sweeps import Point, check_sweep, filled, point_label

BASELINE = "baseline"

_ABOUT = ("name", "description", "sweep")
_UNNAMED = {"name": "?"}


@dataclass(frozen=True)
class Variant:
    """A scenario at one point of its sweep."""

    scenario: str
    point: Point
    changes: Changes
    place: str


def read_study(document: Any, errors: ErrorCollector) -> tuple[Study | None, list[Variant]]:
    """The valid parts of a study, so that later checks can find more. None if it has no base."""
    if not isinstance(document, dict):
        raise InputError("should be an object with `base` and `scenarios`", file=errors.file)
    if "hosts" in document and "base" not in document:
        cause = "this is an instance; a study names one as its `base`, and lists `scenarios`"
        raise InputError(cause, file=errors.file)
    stand_ins = {"base": "?", "scenarios": [_UNNAMED]}
    written = {key: value for key, value in document.items() if key != "scenarios"}
    settings = errors.valid_fields(Study, written, stand_ins)
    study = validated(Study, stand_ins | settings)
    with errors.at():
        refuse_duplicates("seed", study.seeds, "seeds")
        refuse_duplicates("flavor", study.headroom, "headroom")
    with errors.at("base"):
        if "base" not in document:
            raise InputError("this field is required")
    variants = []
    with errors.at("scenarios"):
        listed = document.get("scenarios")
        if not isinstance(listed, list | tuple) or not listed:
            raise InputError("should be a list of scenarios, each starting with `- name:`")
        _refuse_too_many(listed, len(study.seeds))
        variants = list(_variants(listed, errors))
    return study if "base" in settings else None, variants


def _refuse_too_many(listed: Sequence[Any], seeds: int) -> None:
    def size(written: Any) -> int:
        sweep = written.get("sweep") if isinstance(written, dict) else None
        axes = sweep.values() if isinstance(sweep, dict) else ()
        return prod(len(values) or 1 for values in axes if isinstance(values, list | tuple))

    if seeds * (1 + sum(map(size, listed))) > MOST_RUNS:
        raise InputError(
            f"scenarios, sweeps and seeds make more runs than the limit of {MOST_RUNS:,}"
        )


def _variants(listed: Sequence[Any], errors: ErrorCollector) -> Iterator[Variant]:
    taken = {BASELINE}
    for index, written in enumerate(listed):
        place = f"scenarios[{index}]"
        with errors.at(place):
            if not isinstance(written, dict):
                raise InputError("should be an object with a name and changes")
            about = {key: written[key] for key in _ABOUT if key in written}
            valid = errors.valid_fields(Scenario, about, _UNNAMED, place)
            scenario = validated(Scenario, _UNNAMED | valid)
            if ("sweep" in about) == ("sweep" in valid):
                yield from _points(scenario, written, f"{place} ({scenario.name})", errors)
            if "name" not in written:
                raise InputError("this field is required", "name")
            if "name" in valid and scenario.name in taken:
                raise InputError(f"the name {scenario.name!r} is taken", "name")
            taken.add(scenario.name)


def _points(
    scenario: Scenario, written: Mapping[str, Any], place: str, errors: ErrorCollector
) -> Iterator[Variant]:
    changes = {key: value for key, value in written.items() if key not in _ABOUT}
    with errors.at(place):
        check_sweep(scenario.sweep, changes)
        for values in product(*scenario.sweep.values()):
            point = dict(zip(scenario.sweep, values, strict=True))
            fields, label = filled(changes, point), point_label(point)
            valid = errors.valid_fields(Scenario, fields, _UNNAMED, place, label)
            yield Variant(scenario.name, point, validated(Changes, valid), place)
