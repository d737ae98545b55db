"""From a study file to its runs. Everything that can be wrong is found here, before any solve."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any

from instances.examples import EXAMPLE_PREFIX, locate, study_path
from instances.export import as_instance
from instances.formats.caveats import Caveat
from instances.formats.fields import plain
from instances.formats.schema import Instance
from instances.formats.yaml_file import read_yaml
from instances.model.cloud import Cloud
from instances.nova.releases import find_release
from instances.resolve import read_cloud
from instances.studies.apply import apply
from instances.studies.errors import ErrorCollector
from instances.studies.reader import BASELINE, Variant, read_study
from instances.studies.schema import Changes, Study
from instances.studies.sweeps import point_label
from planner.commands.whatif.job import StudyJob
from planner.commands.whatif.layout import misplaced_notes, misplaced_servers, unread_notes
from planner.commands.whatif.policy import StudyPolicy, study_policy
from planner.commands.whatif.report import StudyReport
from planner.commands.whatif.runs import Run
from planner.commands.whatif.store import digest
from planner.policies.lookup import release_for
from planner.run import start_budget
from planner.version import code_version
from solvers import Policy, existing_violations


@dataclass(frozen=True)
class PlannedRun:
    """A run without its result, the job that computes it, and its key in the cache."""

    run: Run
    job: StudyJob
    key: str


@dataclass(frozen=True)
class StudyPlan:
    """A checked study, with every run spelt out."""

    name: str
    description: str
    runs: tuple[PlannedRun, ...]
    inputs: tuple[str, ...]
    """The files that were read."""
    flavors: tuple[str, ...]
    """Those that the study lists under `headroom`."""

    def report(self, runs: Iterable[Run], interrupted: bool = False) -> StudyReport:
        return StudyReport(self.name, self.description, tuple(runs), interrupted, self.flavors)


def plan_study(
    source: str | PathLike[str] | Mapping[str, Any], time_limit: float | None = None
) -> StudyPlan:
    """The study's runs, with nothing started. It raises `StudyError` with every mistake."""
    if time_limit is not None:
        start_budget(time_limit)  # It refuses a bad limit.
    if isinstance(source, Mapping):
        file, document = "", dict(source)
    else:
        shipped = isinstance(source, str) and source.startswith(EXAMPLE_PREFIX)
        path = study_path(str(source).removeprefix(EXAMPLE_PREFIX)) if shipped else locate(source)
        file, document = str(path), read_yaml(str(path))
    folder = Path() if file == locate("-") else Path(file).parent
    errors, find = ErrorCollector(file), cache(partial(study_policy, folder=folder))
    study, variants = read_study(document, errors)
    if study is None:
        errors.raise_all()
    assert study is not None
    base, runs, policies = _base(study, folder, errors), list[PlannedRun](), []
    usage = _usage_of(base) if base else None
    for variant in [Variant(BASELINE, {}, Changes(), ""), *variants]:
        spec, place = variant.changes.policy, f"{variant.place}.policy"
        policy, release, own = None, None, variant.changes.release
        with errors.at("release" if own is None else f"{variant.place}.release"):
            release = release_for(base, study.release if own is None else own)
        with errors.at("policy" if spec is None else place):
            policy = find(study.policy if spec is None else spec, base, release)
            policies.append(policy)
        if base is not None:
            limit = study.time_limit if time_limit is None else time_limit
            runs += _runs(study, variant, base, usage, policy, float(limit), errors)
    errors.raise_all()
    assert base is not None
    inputs = filter(None, (file, base.source, *(policy.file for policy in policies)))
    name = study.name or Path(file).stem or "study"
    files = tuple(dict.fromkeys(inputs))
    return StudyPlan(name, study.description or "", tuple(runs), files, study.headroom)


def _base(study: Study, folder: Path, errors: ErrorCollector) -> Cloud | None:
    with errors.at("base"):
        shipped = study.base.startswith(EXAMPLE_PREFIX)
        base = read_cloud(locate(study.base) if shipped else folder / study.base)
        for flavor in study.headroom:
            with errors.at("headroom"):
                base.guest(flavor)
        return base
    return None


def _usage_of(base: Cloud) -> tuple[Instance, str] | None:
    """The whole base and its digest, if it has usage. A scenario's file may lack some series."""
    if not (base.history_file or base.measurements):
        return None
    whole = base.history_file or as_instance(base)
    return (whole, digest(whole.to_dict())) if whole.usage else None


def _runs(
    study: Study,
    variant: Variant,
    base: Cloud,
    usage: tuple[Instance, str] | None,
    policy: StudyPolicy | None,
    time_limit: float,
    errors: ErrorCollector,
) -> Iterator[PlannedRun]:
    before, changes = errors.count, variant.changes
    config = policy.policy.nova_config if policy else None
    release = config.release if config else find_release(policy.release if policy else None)
    changed = apply(variant, base, errors, study.value, release)
    if errors.count > before or policy is None:
        return
    for flavor in changes.flavors:  # Reading checks only the flavors that a guest has.
        with errors.at(f"{variant.place}.flavors.{flavor}"):
            changed.cloud.guest(flavor)
    with errors.at(variant.place or "base", point_label(variant.point)):
        policy.policy.start(changed.cloud.emptied())  # It may refuse this kind of cloud.
    faults = _new_faults(base, changed.cloud, policy.policy) if variant.place else ()
    notes = (*changed.notes, *(f"after this change, {fault.text}" for fault in faults))
    misplaced = {}
    if changes.add_aggregates or changes.aggregates or changes.move_hosts:
        misplaced = misplaced_servers(base, changed.cloud, policy.policy)
        notes += (*misplaced_notes(misplaced), *unread_notes(changes, changed.cloud, policy.policy))
    flavors = study.headroom
    if not base.requests:
        flavors = tuple(dict.fromkeys((*flavors, *base.try_flavors()[0])))
    elif changed.displaced and flavors:
        notes += ("headroom is counted before the displaced servers are placed again",)
    version, name, displaced = code_version(), policy.policy.name, plain(changed.displaced)
    instance = changed.instance.model_copy(update={"release": policy.release})
    asked = flavors, tuple(sorted(base.on_volumes)), not base.requests
    content = digest([version, instance.to_dict(), policy.content, time_limit, asked])
    removed = tuple(host for host in base.host_index if host not in changed.cloud.host_index)
    with_usage, series = usage or (None, None)
    for seed in study.seeds:
        run = Run(variant.scenario, variant.point, seed, name, displaced, notes)
        run = replace(run, new_faults=faults, misplaced=misplaced, removed_hosts=removed)
        job = StudyJob(
            instance, policy.portable, seed, time_limit, *asked, with_usage, changed.evicted
        )
        yield PlannedRun(run, job, digest([content, seed, series, changed.evicted]))


def _new_faults(base: Cloud, changed: Cloud, policy: Policy) -> tuple[Caveat, ...]:
    faults = existing_violations(changed.under(policy.rules))
    known = existing_violations(base.under(policy.rules)) if faults else ()
    return tuple(fault for fault in faults if fault not in known)
