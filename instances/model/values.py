"""What a guest is worth under `--value`, and which flavors a packing refuses."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import cache
from numbers import Real

from instances.errors import InputError, unknown
from instances.formats import limits
from instances.formats.caveats import Caveat
from instances.formats.result import Placement
from instances.model.cloud import Cloud
from instances.model.demand import Demand
from instances.model.devices import DeviceRequest
from instances.model.gpus import gpu_models, partition_class
from instances.model.hardware import Pool, is_gpu_class
from instances.model.names import device_class, some_of
from instances.model.units import GPU_SHARE, SHARES_IN_GPU

ValueSpec = str | Mapping[str, float]
"""The name of a measure or of a resource class, or prices by flavor, as `a=1,b=2.5` or a dict."""
Measure = Callable[[Demand], int | Fraction]

MEASURES = ("count", "vcpus", "ram", "gpus", "price")
_PRICE = re.compile(r"[0-9]{1,18}(\.[0-9]{0,18})?|\.[0-9]{1,18}")


def valued(cloud: Cloud, value: ValueSpec | None) -> Cloud:
    """The cloud with every guest worth this measure of it. None keeps the file's values."""
    if value is None:
        return cloud
    worth = measure(cloud, value)
    requests = tuple(replace(r, value=worth(r.demand)) for r in cloud.requests)
    servers = tuple(replace(s, value=worth(s.needs or s.demand)) for s in cloud.servers)
    caveats = cloud.caveats
    if worthless := [r.demand.flavor.name for r in requests if not r.value]:
        if len(worthless) == len(requests):
            raise InputError("by this measure every request is worth 0", "value")
        flavors = some_of(dict.fromkeys(worthless))
        text = f"requests for {flavors} are worth 0, so the optimum may leave them out"
        caveats = (*caveats, Caveat(text))
    return replace(cloud, requests=requests, servers=servers, caveats=caveats)


def measure(cloud: Cloud, value: ValueSpec) -> Measure:
    """Amounts have no more decimals than a file may hold, so the cloud can be written back."""
    amount = _amount(cloud, value)

    @cache
    def rounded(demand: Demand) -> int | Fraction:
        found = round(Fraction(amount(demand)), limits.DECIMALS)
        return int(found) if found.denominator == 1 else found

    return rounded


def refused_by_flavor(cloud: Cloud, valid: Iterable[Placement]) -> Counter[str]:
    """How many requests of each flavor these placements leave out."""
    placed = {placement.request for placement in valid}
    return Counter(r.demand.flavor.name for r in cloud.requests if r.name not in placed)


def _amount(cloud: Cloud, value: ValueSpec) -> Measure:
    if isinstance(value, Mapping):
        return _priced(cloud, ((str(name), price) for name, price in value.items()))
    if not isinstance(value, str):
        raise InputError(f"it must be a name, or prices by flavor; got {value!r}", "value")
    if "=" in value:
        terms = [term.rpartition("=") for term in value.split(",") if term.strip()]
        if bare := [sign + price for name, sign, price in terms if not name.strip()]:
            raise InputError(f"write each price as FLAVOR=PRICE; got {bare[0]!r}", "value")
        return _priced(cloud, ((name.strip(), price.strip()) for name, _, price in terms))
    match value:
        case "count":
            return lambda demand: 1
        case "vcpus":
            return lambda demand: demand.flavor.vcpus
        case "ram":
            return lambda demand: Fraction(demand.flavor.ram, 1024)
        case "price":
            return _priced(cloud, ())
    classes = _Classes(cloud)
    if value == "gpus":
        return classes.gpus
    demands = {guest.demand for guests in (cloud.requests, cloud.servers) for guest in guests}
    if value not in (asked := {name for demand in demands for name in classes.amounts(demand)}):
        known = ", ".join((*MEASURES, some_of(sorted(asked), 8))).rstrip(", ")
        raise InputError(f"no guest asks for {value!r}; use {known}, or FLAVOR=PRICE,...", "value")
    return lambda demand: classes.amounts(demand)[value]


def _priced(cloud: Cloud, given: Iterable[tuple[str, object]]) -> Measure:
    """The given prices, on top of those that the flavors have."""
    own = {flavor.name: flavor.price for flavor in cloud.flavors}
    prices: dict[str, Fraction] = {}
    for name, price in given:
        if name not in own:
            raise unknown("flavor", name, own, "value")
        if name in prices:
            raise InputError(f"{name} is given twice", "value")
        number = float(price) if isinstance(price, str) and _PRICE.fullmatch(price) else price
        if not isinstance(number, Real) or number < 0 or not number <= limits.WORTH:
            expected = f"a price from 0 to {limits.WORTH:,}"
            raise InputError(f"{name} needs {expected}; got {price!r}", "value")
        prices[name] = Fraction(float(number))
    prices = {name: Fraction(price) for name, price in own.items() if price is not None} | prices
    used = (g.demand.flavor.name for guests in (cloud.requests, cloud.servers) for g in guests)
    if missing := [name for name in dict.fromkeys(used) if name not in prices]:
        cure = "give each a `price`, or list it as FLAVOR=PRICE"
        raise InputError(f"flavors in use have no price: {some_of(missing)}; {cure}", "value")
    return lambda demand: prices[demand.flavor.name]


class _Classes:
    """What guests ask for by resource class. A PCI device has that of the first pool it matches."""

    def __init__(self, cloud: Cloud) -> None:
        built = dict.fromkeys(host.hardware for host in cloud.hosts)
        self._pools = [pool for hardware in built for pool in hardware.pools]
        self._gpu_shares = {GPU_SHARE: Fraction(1, SHARES_IN_GPU)}
        present = {card.model for hardware in built for card in hardware.cards}
        # Models share names of profiles, so those that the cloud has come last, and win.
        for model in sorted(gpu_models(cloud.gpu_models).values(), key=lambda m: m.name in present):
            slots = max((profile.slots for profile in model.profiles.values()), default=1)
            for name, profile in model.profiles.items():
                self._gpu_shares[partition_class(name)] = Fraction(profile.slots, slots)
        self._gpu_classes = {pool.resource_class for pool in self._pools if pool.is_gpu}

    def amounts(self, demand: Demand) -> Counter[str]:
        amounts = Counter(demand.resources)
        for device in demand.devices:
            if pool := self._pool(device):
                amounts[pool.resource_class] += device.count
            elif device.aliases:
                alias = device.aliases[0]
                name = device_class(alias.resource_class, alias.vendor_id, alias.product_id)
                amounts[name] += device.count
        return amounts

    def gpus(self, demand: Demand) -> int | Fraction:
        """A MIG partition counts as its share of the card's memory slots, and a vGPU as one."""
        return sum(
            count * self._gpu_shares.get(name, 1)
            for name, count in self.amounts(demand).items()
            if name in self._gpu_classes or is_gpu_class(name)
        )

    def _pool(self, device: DeviceRequest) -> Pool | None:
        return next(filter(device.matches, self._pools), None)
