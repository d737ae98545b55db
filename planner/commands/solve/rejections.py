"""Rejected requests, grouped for a report."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from instances.formats.result import Rejection
from instances.model.cloud import Cloud


@dataclass(frozen=True, slots=True)
class RejectionGroup:
    flavor: str
    stage: str
    reason: str
    requests: tuple[str, ...]


def group_rejections(cloud: Cloud, rejected: Iterable[Rejection]) -> list[RejectionGroup]:
    """By flavor and reason, the largest group first."""
    names: defaultdict[tuple[str, str, str], list[str]] = defaultdict(list)
    for entry in rejected:
        flavor = cloud.request_named[entry.request].demand.flavor.name
        names[flavor, entry.stage, entry.reason].append(entry.request)
    groups = (RejectionGroup(*key, tuple(requests)) for key, requests in names.items())
    return sorted(groups, key=lambda group: -len(group.requests))
