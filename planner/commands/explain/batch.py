"""Whether any packing would take a whole batch, and if none would, what conflicts."""

from instances.model.cloud import Cloud
from planner.commands.explain.report import BatchConflict
from planner.report.words import counted
from planner.run import run
from solvers import Budget


def conflict_in(cloud: Cloud, budget: Budget) -> BatchConflict:
    from solvers.exact.conflict import minimal_conflict  # OR-Tools is slow to load

    found = run(budget, lambda: minimal_conflict(cloud, cloud.requests, budget))
    if found is None:
        return BatchConflict(
            "Another packing takes them all, as far as the rules are modelled: the policy's "
            "choices are the cause. `planner solve` shows that packing."
        )
    if not found.proven:
        return BatchConflict("Time ran out before the batch was placed or shown not to fit.")
    count = len(found.requests)
    what = f"these {counted(count, 'request')} together" if count > 1 else "this request"
    least = "Nothing here can be left out." if found.minimal else "A smaller set may exist."
    summary = f"Proven: no packing takes {what}. {least}"
    return BatchConflict(summary, found.requests, found.limits, True, found.minimal)
