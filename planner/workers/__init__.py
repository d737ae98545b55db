"""Runs many tasks, on local processes or a Dask cluster. One that fails costs no other."""

from contextlib import closing

from instances.errors import InputError
from planner.workers.local import LocalPool
from planner.workers.pool import WorkerPool
from solvers import Budget


def open_pool(budget: Budget, cluster: str | None = None) -> closing[WorkerPool]:
    """A local process for each of the budget's cores, or the Dask scheduler at `cluster`."""
    if cluster is None:
        return closing(LocalPool(budget.cores))
    if budget.workers is not None:
        raise InputError("a cluster has its own workers; give either a cluster or their number")
    try:
        from planner.workers.cluster import ClusterPool
    except ModuleNotFoundError as error:
        cause = f"a cluster needs Dask ({error.name} is missing); install planner's extra `dask`"
        raise InputError(cause) from None
    return closing(ClusterPool(budget, cluster))
