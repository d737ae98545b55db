"""Whether any packing would take a whole batch, and if none would, what conflicts."""

from instances.cloud import Cloud
from planner.explanation.report import BatchConflict
from planner.solving import in_thread
from planner.terminal.words import counted
from solvers.search import Search


def conflict_in(cloud: Cloud, search: Search) -> BatchConflict:
    from solvers.exact.conflict import minimal_conflict  # OR-Tools is slow to load

    found = in_thread(search, lambda: minimal_conflict(cloud, cloud.requests, search))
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
