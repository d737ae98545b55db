"""A result as a whole: whether what it says about its placements is true."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

from instances.formats.fields import plain
from instances.formats.result import LoadWeights, Objective, Violation
from instances.formats.result_file import ClaimedResult
from instances.model.cloud import Cloud
from solvers.verify.packing import Evaluation, check


def verify_result(cloud: Cloud, claimed: ClaimedResult) -> Evaluation:
    """`check`, and the result's own claims. A bound is tested against its value, not proven."""
    default = LoadWeights() if "peak_load" in claimed.objectives else None
    found = check(cloud, claimed.placements, claimed.load_weights or default)
    faults = list(_rejection_faults(cloud, claimed))
    for name in "admitted", "soft_misses", "host_cost", "peak_load":
        if (value := getattr(found, name)) is not None and name in claimed.objectives:
            faults += _objective_faults(name, claimed.objectives[name], value, claimed.status)
    return replace(found, violations=(*found.violations, *faults))


def _rejection_faults(cloud: Cloud, claimed: ClaimedResult) -> Iterator[Violation]:
    placed = {placement.request for placement in claimed.placements}
    for name in dict.fromkeys(claimed.rejected):
        if name not in cloud.request_named:
            yield Violation(name, "unknown-request", "is rejected, but no request has this name")
        elif name in placed:
            yield Violation(name, "placed-and-rejected", "is both placed and rejected")


def _objective_faults(
    name: str, claim: Objective, actual: int | Fraction, status: str | None
) -> Iterator[Violation]:
    value, bound = claim.value, claim.bound
    if value is None:
        return
    said = f"{name} is given as {value:.15g}"
    if not _same(value, plain(actual)):
        yield Violation(None, "objective", f"{said}, but the valid placements give {plain(actual)}")
    if bound is not None and _same(value, bound):
        return
    if bound is not None and (value > bound if name == "admitted" else value < bound):
        yield Violation(None, "bound", f"{said}, which beats its own bound of {bound:.15g}")
    elif status == "optimal":
        proof = "no bound" if bound is None else f"a bound of {bound:.15g}"
        yield Violation(None, "status", f"the status is optimal, but {said} with {proof}")


def _same(one: float, other: float) -> bool:
    """Equal, but for the rounding of decimals that were added up as floats."""
    return math.isclose(one, other, rel_tol=1e-15, abs_tol=1e-7)
