"""Compares policies in pairs, on the runs that they share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Self

from instances.formats.json_fields import json_fields
from planner.estimates import Estimate

Runs = Sequence[Mapping[str, float | None]]
"""The figures of one policy in each run."""


@dataclass(frozen=True)
class PairedComparison:
    """One figure of a policy, less that of an earlier policy in the same run."""

    policy: str
    against: str
    figure: str
    """An objective, over the shuffles; or `fleet_hosts` or `fleet_cost`, over orders of hosts."""
    differences: tuple[float, ...]
    estimate: Estimate

    def without_interval(self) -> Self:
        return replace(self, estimate=replace(self.estimate, low=None, high=None))

    def to_dict(self) -> dict[str, Any]:
        return json_fields(self, omit={"estimate"}) | self.estimate.as_difference()


def compare_in_pairs(policies: Sequence[tuple[str, Runs]]) -> Iterator[PairedComparison]:
    """A figure that some run lacks is not compared, since the other runs would be a biased few."""
    for (against, theirs), (policy, ours) in combinations(policies, 2):
        for figure in ours[0] if ours and theirs else ():
            pairs = [(a[figure], b[figure]) for a, b in zip(ours, theirs, strict=True)]
            gaps = tuple(round(a - b, 6) for a, b in pairs if a is not None and b is not None)
            if len(gaps) == len(pairs):
                yield PairedComparison(policy, against, figure, gaps, Estimate.of(gaps))
