"""Nova's arithmetic on weights, in its order, so that sums agree to the last bit."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import isfinite

import numpy as np

from instances.model.cloud import Host, Request
from solvers.greedy.decision import Weighing
from solvers.greedy.nova.host_manager import Floats, HostManager, Indices

Values = Callable[[HostManager, Request, Indices], Floats | None]
"""A raw value for each of these hosts, or None where all would be 0."""


@dataclass(frozen=True, eq=False)
class BoundWeigher:
    """A weigher at work on one cloud."""

    name: str
    values: Values
    multiplier: float | Floats
    """One for all hosts, or one for each."""
    from_zero: bool = False
    """Values are lifted to 0, and scaled from there and not from the least."""

    def normalised(self, raw: Floats) -> Floats | None:
        """None where all are 0."""
        most = raw.max()
        if self.from_zero:
            return np.maximum(raw, 0.0) / most if most > 0 else None
        least = raw.min()
        return (raw - least) / (most - least) if most > least else None

    def multipliers(self, hosts: Indices) -> float | Floats:
        return (
            self.multiplier[hosts] if isinstance(self.multiplier, np.ndarray) else self.multiplier
        )

    def weighings(self, manager: HostManager, request: Request, hosts: Indices) -> list[Weighing]:
        zeros = np.zeros(len(hosts))
        raw = self.values(manager, request, hosts) if len(hosts) else None
        scaled = self.normalised(raw) if raw is not None and len(hosts) > 1 else None
        raw, scaled = (zeros if column is None else column for column in (raw, scaled))
        multipliers = zeros + self.multipliers(hosts)
        rows = np.column_stack((raw, scaled, multipliers, multipliers * scaled)) + 0.0  # no -0.0
        return [Weighing(*row) for row in rows.tolist()]


def total_weights(
    weighers: Iterable[BoundWeigher], manager: HostManager, request: Request, hosts: Indices
) -> Floats:
    total = np.zeros(len(hosts))
    if len(hosts) > 1:  # Nova does not weigh a lone host
        for weigher in weighers:
            raw = weigher.values(manager, request, hosts)
            if raw is not None and (scaled := weigher.normalised(raw)) is not None:
                scaled *= weigher.multipliers(hosts)
                total += scaled
    return total


def multiplier_by_host(hosts: Sequence[Host], option: str, default: float) -> float | Floats:
    """The lowest of a host's aggregates wins. One that is not a number voids them all."""

    def lowest(host: Host) -> float:
        try:
            found = [float(a.metadata[option]) for a in host.aggregates if option in a.metadata]
        except ValueError:
            return default
        return min(filter(isfinite, found), default=default)

    each = [lowest(host) if host.aggregates else default for host in hosts]
    return float(default) if set(each) <= {default} else np.array(each, np.float64)
