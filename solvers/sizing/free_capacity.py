"""What the hosts' free rows say of each kind of guest, before any packing is tried."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

import numpy as np

from instances.model.cloud import Cloud
from instances.model.guests import Request
from solvers.exact.warm_start import problem_of
from solvers.model.fits import PLENTY, Fit, Ints
from solvers.model.modes import Way
from solvers.model.rows import Limit, Row

_AMPLE = 2**50  # This stands for no limit, and leaves room for sums in 64 bits.


class FreeCapacity:
    """Quick bounds on a cloud, whose requests are the guests that may be asked about."""

    def __init__(self, cloud: Cloud) -> None:
        self.problem = problem_of(cloud)
        self._most: dict[int, Ints] = {}
        self._pins_on_vcpu = any(host.hardware.pins_on_vcpu for host in cloud.hosts)
        self.amount = cache(self._amount)

    def fits(self, request: Request) -> Iterator[tuple[Fit, Ints]]:
        """Each way of fitting, with the hosts on which it holds."""
        return self.problem.hosts_by_fit(self.problem.shape_of(request))

    def most(self, request: Request) -> Ints:
        """For each host, a number of these guests that it cannot exceed."""
        shape = self.problem.shape_of(request)
        if shape not in self._most:
            most = self._most[shape] = np.zeros(len(self.problem.free), dtype=np.int64)
            for fit, hosts in self.fits(request):
                most[hosts] = fit.most(self.problem.free[hosts])
        return self._most[shape]

    def is_plain(self, request: Request) -> bool:
        """Whether it has just one way to land on each host, so that `most` is exact."""
        simple = not (request.demand.topology or request.demand.devices)
        return simple and all(fit.complete and len(fit.ways) == 1 for fit, _ in self.fits(request))

    def most_of(self, guests: Sequence[Request], lost: list[int]) -> int:
        """A bound on how many of these guests fit on the hosts that are not lost."""
        like = {self.problem.shape_of(guest): guest for guest in guests}
        counts = Counter(map(self.problem.shape_of, guests))
        limits = ((counts[shape], self.most(guest)) for shape, guest in like.items())
        return sum(min(count, int(most.sum() - most[lost].sum())) for count, most in limits)

    def _shared_may_run_out(self, request: Request) -> bool:
        """Whether a shared provider might run out before the hosts do."""
        guests, asked = int(self.most(request).sum()), request.demand.resources
        rows = list(self.problem.compiler.registry.shared_rows)
        ways = (way for fit, _ in self.fits(request) for way in fit_parts(fit))
        used = {row for way in ways for row, _ in way.shared_usage}
        free = self.problem.shared_free
        return any(guests * asked[str(rows[row].detail)] > free[row] for row in used)

    def shared_limit(self, request: Request) -> int | None:
        """How many guests the shared providers allow; None if that depends on where they go."""
        if not self._shared_may_run_out(request):
            return _AMPLE
        fits = [fit for fit, _ in self.fits(request)]
        usages = {way.shared_usage for fit in fits for way in fit.ways}
        if len(usages) > 1 or not all(fit.complete for fit in fits):
            return None
        return min(self.problem.shared_free[row] // amount for row, amount in usages.pop())

    def _amount(self, resource: str) -> int:
        """What is free on the hosts in service, their child providers and the shared providers."""
        problem, registry = self.problem, self.problem.compiler.registry
        serving = [host.in_service for host in problem.cloud.hosts]
        own = [row.limit is Limit.INVENTORY and row.detail == resource for row in registry.rows]
        shared = zip(registry.shared_rows, problem.shared_free, strict=True)
        in_shared = sum(free for row, free in shared if row.detail == resource)
        return int(problem.free[:, own][serving].sum()) + in_shared

    def bound(self, mix: Mapping[Request, int], hosts: Sequence[int] | None = None) -> int:
        """A bound on the number of whole sets that these hosts take, by default all."""
        among = slice(None) if hosts is None else list(hosts)
        by_hosts = (int(self.most(guest)[among].sum()) // count for guest, count in mix.items())
        return min(
            (*by_hosts, *(self.amount(name) // n for name, n in self._asked_by(mix).items()))
        )

    def left_after(self, mix: Mapping[Request, int], sets: int) -> dict[str, int]:
        """What stays free of each resource class that the mix asks for."""
        return {name: self.amount(name) - n * sets for name, n in self._asked_by(mix).items()}

    def runs_out_first(self, mix: Mapping[Request, int]) -> tuple[str | None, dict[str, int]]:
        """The limit that binds most, and for one flavor the number of hosts that each one stops."""
        alone = {request: self._by_each_limit(request) for request in mix}
        if not all(alone.values()):
            return None, {}
        if len(mix) == 1 and not self._shared_may_run_out(request := next(iter(mix))):
            least = np.min(list(alone[request].values()), axis=0)
            stops = {n: int(((m == least) & (m >= 0)).sum()) for n, m in alone[request].items()}
            # Of limits that stop as many hosts, devices come first: they cost the most.
            order = sorted(stops, key=lambda name: (-stops[name], name != Limit.DEVICES.value))
            ranked = {name: stops[name] for name in order if stops[name]}
            return next(iter(ranked), None), ranked
        strain = {name: n / (self.amount(name) or 0.1) for name, n in self._asked_by(mix).items()}
        by_rows: dict[str, float] = {}
        for request, limits in alone.items():
            for name, most in limits.items():
                share = mix[request] / (int(most[most > 0].sum()) or 0.1)
                by_rows[name] = by_rows.get(name, 0) + share
        return max((*strain.items(), *by_rows.items()), key=lambda entry: entry[1])[0], {}

    def _asked_by(self, mix: Mapping[Request, int]) -> Counter[str]:
        """What a set takes wherever it goes. Pinned CPUs may be PCPU or VCPU, by the host."""
        asked: Counter[str] = Counter()
        for request, count in mix.items():
            resources = request.demand.resources
            if self._pins_on_vcpu:
                resources = {name: n for name, n in resources.items() if name != "PCPU"}
            asked.update({name: n * count for name, n in resources.items()})
        return asked

    def _by_each_limit(self, request: Request) -> dict[str, Ints]:
        """What each host would take if only one limit held; -1 where the guest never fits."""
        labels = [str(row) for row in self.problem.compiler.registry.rows]
        unlimited = np.full(len(self.problem.free), -1, dtype=np.int64)
        fits = list(self.fits(request))
        for _, hosts in fits:
            unlimited[hosts] = PLENTY
        found: dict[str, Ints] = {}
        for fit, hosts in fits:
            for label in dict.fromkeys(labels[row] for row in sorted(fit.rows)):
                rows = [row for row in fit.rows if labels[row] == label]
                free = np.where([n == label for n in labels], self.problem.free[hosts], _AMPLE)
                most = np.minimum(fit.most(free), _most_by_totals(fit, rows, free))
                if label == Limit.DEVICES.value:
                    most = np.minimum(most, self._most_by_devices(request, hosts))
                found.setdefault(label, unlimited.copy())[hosts] = most
        return found

    def _most_by_devices(self, request: Request, hosts: Ints) -> Ints:
        """What hosts that share a fit would take if only the scarcest kind of device counted."""
        pools = self.problem.cloud.hosts[hosts[0]].hardware.pools
        rows, free = self.problem.compiler.registry.rows, self.problem.free[hosts]
        most = np.full(len(hosts), PLENTY, dtype=np.int64)
        for ask in request.demand.devices:
            matching = (Row(Limit.DEVICES, n) for n, pool in enumerate(pools) if ask.matches(pool))
            columns = [rows[row] for row in matching if row in rows]
            most = np.minimum(most, free[:, columns].sum(axis=1) // ask.count)
        return most


def _most_by_totals(fit: Fit, rows: Sequence[int], free: Ints) -> Ints:
    """What these rows hold together. `Fit.most` counts a row again for each way that takes it."""
    taken = [[amount for row, amount in way.usage if row in rows] for way in fit.ways]
    if not taken or not all(taken):
        return np.full(len(free), PLENTY, dtype=np.int64)
    least = min(amount for row, amount in fit.uses if row in rows)
    by_pieces = (free[:, rows] // least).sum(axis=1) // min(map(len, taken))
    return np.asarray(np.minimum(by_pieces, free[:, rows].sum(axis=1) // min(map(sum, taken))))


def fit_parts(fit: Fit) -> Iterator[Way]:
    """Every part from which the fit's ways are put together."""
    return (o.way for mode in fit.modes for choice in mode.choices for o in choice.options)
