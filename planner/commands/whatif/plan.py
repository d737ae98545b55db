"""From a study file to its runs. Everything that can be wrong is found here, before any solve."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any

import planner
from instances.errors import InputError
from instances.examples import EXAMPLE_PREFIX, locate, study_path
from instances.formats.caveats import texts
from instances.formats.fields import plain
from instances.formats.schema import RequestSpec
from instances.formats.yaml_file import read_yaml
from instances.model.cloud import Cloud
from instances.resolve import Catalogue, read_cloud, resolve
from instances.studies.fleet import Fleet
from instances.studies.mistakes import Mistakes
from instances.studies.reader import BASELINE, Variant, apply, read_study
from instances.studies.schema import Changes, Study
from instances.studies.sweeps import point_label
from planner.commands.whatif.job import Job
from planner.commands.whatif.policy import StudyPolicy, study_policy
from planner.commands.whatif.report import Run
from planner.commands.whatif.store import digest
from solvers import existing_violations


@dataclass(frozen=True)
class Planned:
    run: Run
    job: Job
    key: str


@dataclass(frozen=True)
class Plan:
    name: str
    description: str
    runs: tuple[Planned, ...]
    inputs: tuple[str, ...]
    """The files that were read."""


def plan_study(
    source: str | PathLike[str] | Mapping[str, Any], time_limit: float | None = None
) -> Plan:
    file = "" if isinstance(source, Mapping) else str(_study_file(source))
    document = dict(source) if isinstance(source, Mapping) else read_yaml(file)
    folder = Path() if file == locate("-") else Path(file).parent
    mistakes, find = Mistakes(file), cache(partial(study_policy, folder=folder))
    study, variants = read_study(document, mistakes)
    base, runs, policies = None, list[Planned](), []
    for variant in [Variant(BASELINE, {}, Changes(), ""), *variants] if study else []:
        assert study is not None
        spec, place = variant.changes.policy, f"{variant.place}.policy"
        policy = None
        with mistakes.at("policy" if spec is None else place):
            policy = find(study.policy if spec is None else spec)
            policies.append(policy)
        if not variant.place:
            base = _base(study, folder, mistakes)
        if base is not None:
            limit = study.time_limit if time_limit is None else time_limit
            runs += _runs(study, variant, base, policy, float(limit), mistakes)
    mistakes.refuse()
    assert study is not None and base is not None
    inputs = filter(None, (file, base.source, *(policy.file for policy in policies)))
    name = study.name or Path(file).stem or "study"
    return Plan(name, study.description or "", tuple(runs), tuple(dict.fromkeys(inputs)))


def _study_file(source: str | PathLike[str]) -> str | PathLike[str]:
    if isinstance(source, str) and source.startswith(EXAMPLE_PREFIX):
        return study_path(source.removeprefix(EXAMPLE_PREFIX))
    return locate(source)


def _base(study: Study, folder: Path, mistakes: Mistakes) -> Cloud | None:
    with mistakes.at("base"):
        shipped = study.base.startswith(EXAMPLE_PREFIX)
        base = read_cloud(locate(study.base) if shipped else folder / study.base)
        _check_flavors(base, study.headroom, lambda _: "headroom", mistakes)
        return base
    return None


def _check_flavors(
    cloud: Cloud, names: tuple[str, ...], place: Callable[[str], str], mistakes: Mistakes
) -> None:
    """Reading an instance checks only the flavors that some guest has."""
    catalogue = Catalogue(cloud.instance, cloud.hosts)
    for name in names:
        with mistakes.at(place(name)):
            catalogue.demand(RequestSpec(name=name, flavor=name))


def _runs(
    study: Study,
    variant: Variant,
    base: Cloud,
    policy: StudyPolicy | None,
    time_limit: float,
    mistakes: Mistakes,
) -> Iterator[Planned]:
    fleet, before = Fleet(base.instance), mistakes.count
    apply(variant, fleet, mistakes)
    with mistakes.at(variant.place or "base", point_label(variant.point)):
        try:
            cloud = resolve(fleet.instance)
        except InputError as error:
            raise InputError(f"the changed cloud is not valid: {error}") from None
        if mistakes.count > before or policy is None:
            return
        changed = tuple(variant.changes.flavors)
        _check_flavors(cloud, changed, lambda name: f"{variant.place}.flavors.{name}", mistakes)
        policy.policy.start(replace(cloud, servers=()))
        warnings = (*fleet.notes, *(_new_faults(base, cloud) if variant.place else ()))
        if fleet.displaced and study.headroom:
            warnings += ("headroom is counted before the displaced servers are placed again",)
        version, instance = planner.__version__, fleet.instance
        content = digest([version, instance.to_dict(), policy.content, time_limit, study.headroom])
        for seed in study.seeds:
            name, displaced = policy.policy.name, plain(fleet.displaced)
            run = Run(variant.scenario, variant.point, seed, name, displaced, warnings)
            job = Job(instance, policy.portable, seed, time_limit, study.headroom, version)
            yield Planned(run, job, digest([content, seed]))


def _new_faults(base: Cloud, changed: Cloud) -> Iterator[str]:
    if faults := texts(existing_violations(changed)):
        known = texts(existing_violations(base))
        for fault in faults:
            if fault not in known:
                yield f"after this change, {fault.replace(' already ', ' ', 1)}"
