"""The use of guests that have no series of their own: each borrows that of a measured server."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from instances.formats.series import FULL_SIZE
from instances.model.guests import Server
from instances.model.measurements import Load, Measurements, Resource, allocated


class Loan(NamedTuple):
    """The server whose series a guest has, and the number of vCPUs that it is a share of."""

    lender: Server
    vcpus: int


class Borrowed(Measurements):
    """The same measurements, with the CPU use of more servers, who are known by their names."""

    def __init__(self, own: Measurements, loans: Mapping[str, Loan]) -> None:
        self.times, self.step, self._raw, self._filled = own.times, own.step, own._raw, own._filled
        self._totals = {}  # The sums depend on the loans, so they are not shared.
        self._loans = loans

    def use(self, server: Server, resource: Resource = "cpu") -> Load:
        """A changed flavor keeps the CPUs used, as far as the guest still has that many."""
        if resource != "cpu" or server.name not in self._loans:
            return super().use(server, resource)
        lender, vcpus = self._loans[server.name]
        if not self.is_measured(lender):
            return super().use(server)
        use = super().use(replace(server, spec=lender.spec, demand=lender.demand))
        if vcpus != lender.demand.flavor.vcpus:
            use = use * vcpus // lender.demand.flavor.vcpus
        has = allocated(server, "cpu")
        return np.minimum(use, FULL_SIZE * has) if has < vcpus else use
