"""Runs a study: what is saved is reused, and the rest goes to a pool."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

from instances.errors import InputError
from instances.formats.files import FilePath
from planner.commands.whatif.job import StudyJob, measure
from planner.commands.whatif.plan import StudyPlan, plan_study
from planner.commands.whatif.report import StudyReport
from planner.commands.whatif.store import Store
from planner.run import run, start_budget
from planner.workers import open_pool
from planner.workers.pool import TaskFailure
from solvers import Budget, Progress


def whatif(
    study: str | PathLike[str] | Mapping[str, Any],
    *,
    time_limit: float | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    cache: FilePath | None = None,
    fresh: bool = False,
    on_progress: Callable[[Progress], None] | None = None,
) -> StudyReport:
    """Compare scenarios with their baseline. `on_progress` counts the finished runs."""
    plan, budget = (
        plan_study(study, time_limit),
        start_budget(workers=workers, on_progress=on_progress),
    )
    return run(budget, lambda: run_plan(plan, Store(cache), budget, cluster, fresh))


def run_plan(
    plan: StudyPlan, store: Store, budget: Budget, cluster: str | None = None, fresh: bool = False
) -> StudyReport:
    """After a stop, the runs that had not finished have the status `not_run`."""
    jobs = {planned.key: planned.job for planned in plan.runs}
    shared_by = Counter(planned.key for planned in plan.runs)
    saved = {} if fresh else {key: found for key in jobs if (found := store.get(key)) is not None}
    outcomes, unsaved = dict(saved), {}
    missing = [key for key in jobs if key not in saved]

    def report_progress() -> None:
        budget.count("runs", sum(shared_by[key] for key in outcomes), len(plan.runs))

    with open_pool(budget, cluster) as pool:
        report_progress()
        for index, outcome in pool.run([partial(_task, jobs[key]) for key in missing], budget):
            key = missing[index]
            outcomes[key] = outcome
            try:
                if not isinstance(outcome, TaskFailure):
                    store.put(key, outcome)
            except InputError as error:  # A full disk must not cost the results.
                unsaved[key] = (f"not saved in {store.folder}: {error.cause}",)
            report_progress()
    runs = []
    for planned in plan.runs:
        key, found = planned.key, outcomes.get(planned.key)
        if isinstance(found, TaskFailure):
            runs.append(replace(planned.run, error=found.cause))
        else:
            notes = planned.run.notes + unsaved.get(key, ())
            runs.append(replace(planned.run, result=found, reused=key in saved, notes=notes))
    return plan.report(runs, len(outcomes) < len(jobs))


def _task(job: StudyJob, _: Budget) -> dict[str, Any]:
    """A run has a time limit of its own, which starts when a worker takes it."""
    return measure(job)
