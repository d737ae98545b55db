"""A short cut for plain guests, which take all that they need from the host's own inventories.

Such a guest has one way. Clouds without a flavor catalogue have a shape for nearly every guest,
and the general compiler is some twenty times slower on each.
"""

from collections.abc import Callable, Sequence
from functools import cache

from instances.model.guests import Request
from instances.model.host import Host
from solvers.model.fits import Fit
from solvers.model.load import LOAD_ROW, LoadFormula
from solvers.model.modes import Choice, Mode, Option, Way, WayRegistry
from solvers.model.providers import amount_fault
from solvers.model.rows import Limit, Row

Resources = tuple[tuple[str, int], ...]


class PlainFits:
    """Compiles those of some requests that are plain, on one host after another."""

    def __init__(self, requests: Sequence[Request], registry: WayRegistry) -> None:
        self._requests, self._registry = requests, registry
        self._asked = [_plain_resources(request) for request in requests]
        self._amounts = {amount for resources in self._asked if resources for amount in resources}
        self._fits: dict[tuple[LoadFormula | None, bool], dict[Resources, Fit]] = {}
        self._row = cache(lambda resource: registry.number(Row(Limit.INVENTORY, 0, resource)))

    def on(
        self,
        host: Host,
        formula: LoadFormula | None,
        counted: bool,
        general: Callable[[Request], Fit | None],
    ) -> list[Fit | None]:
        """Each request's fit on the hardware. `general` compiles those that are not plain there.

        `formula` adds the load row, and `counted` the row of a limit on instances.
        """
        own = host.hardware.root.inventories
        elsewhere = {name for provider in host.providers[1:] for name in provider.inventories}
        unusual = {
            (name, amount)
            for name, amount in self._amounts
            if name in elsewhere or name not in own or amount_fault(amount, own[name])
        }
        known = self._fits.setdefault((formula, counted), {})
        fits: list[Fit | None] = []
        for request, resources in zip(self._requests, self._asked, strict=True):
            if resources and unusual.isdisjoint(resources):
                if not (fit := known.get(resources)):
                    fit = known[resources] = self._fit(resources, formula, counted)
                fits.append(fit)
            elif resources and not elsewhere:
                fits.append(None)
            else:
                fits.append(general(request))
        return fits

    def _fit(self, resources: Resources, formula: LoadFormula | None, counted: bool) -> Fit:
        usage = {self._row(name): amount for name, amount in resources}
        if formula and (load := formula.load(dict(resources))):
            usage[self._registry.number(LOAD_ROW)] = load
        if counted:
            usage[self._registry.number(Row(Limit.GUESTS))] = 1
        way = Way((), tuple(sorted(usage.items())), (), 0)
        return Fit((Mode((Choice(1, (Option(way),)),)),), (way,), True, frozenset(usage))


def _plain_resources(request: Request) -> Resources:
    """Empty unless the request asks for resources and for nothing else."""
    demand = request.demand
    group = demand.groups[0]
    special = demand.topology or demand.devices or group.required or group.forbidden
    return () if special or len(demand.groups) > 1 else group.resources
