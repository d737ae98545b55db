"""The flavors and kinds of device that a cloud's weigher knows, and the options for some weights.

The search does not set each option. It sets a few parameters, from which all of them follow.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.model.units import GPU_SHARE, SHARES_IN_GPU
from instances.nova.config import NovaConfig
from room_weigher.score import SUPPLY_LEVELS, Guest, HostWeights
from room_weigher.settings import CLASS_PATH, MOST_ENTRIES, Settings, read_settings
from solvers.greedy.nova.room.facts import guest_of, pci_facts
from solvers.model.fits import Mask
from solvers.tuning.workload import Workload

Entry = dict[str, Any]
Parameters = Mapping[str, float]

_MOST_FLAVORS = 36  # Each one slows the weigher.
_PARTS = 10  # A device in part use is valued in this many steps.
_SINGLED_OUT = 8  # This many flavors, the largest, and kinds of device get a weight of their own.
_TIE_BREAKING = 1e-6
_SPREADING = "ram", "cpu", "disk", "pci", "num_instances", "hypervisor_version"


class Vocabulary:
    """With `providers`, child providers count as devices, which makes the weigher a proposal."""

    def __init__(self, workload: Workload, providers: bool) -> None:
        cloud, counts = workload.cloud, workload.counts
        allowed = dict(zip(counts, workload.allowed, strict=True))
        self.kinds = [*_pci_kinds(cloud), *(_provider_kinds(cloud, counts) if providers else ())]
        del self.kinds[MOST_ENTRIES:]
        self.flavors: list[Entry] = []
        settings = self.settings({})
        guests = {guest: guest_of(settings, guest.demand, False) for guest in counts}
        self._learn_needs(guests, counts)
        shapes, examples = Counter[Guest](), defaultdict[Guest, list[Request]](list)
        for request, guest in guests.items():
            if allowed[request].any():
                shapes[guest._replace(chooses=False)] += counts[request]
                examples[guest._replace(chooses=False)].append(request)
        hosts = {g: np.any([allowed[r] for r in own], axis=0) for g, own in examples.items()}
        sizes = {guest: self._size(cloud, guest, hosts[guest]) for guest in shapes}
        common = sorted(shapes, key=lambda guest: -shapes[guest] * sizes[guest])[:_MOST_FLAVORS]
        self._sizes, self._shares = [], []
        for guest in sorted(common, key=lambda guest: -sizes[guest]):
            rivals = sum(shapes[other] for other in common if (hosts[other] & hosts[guest]).any())
            self._sizes.append(sizes[guest])
            self._shares.append(shapes[guest] / rivals)
            name = max(examples[guest], key=counts.__getitem__).demand.flavor.name
            self.flavors.append(self._flavor(name, guest, _aggregates(cloud, hosts[guest])))

    def parameters(self) -> dict[str, tuple[float, float]]:
        """Each parameter that can matter here, with its first guess and how far to look from it."""
        found = dict.fromkeys(HostWeights._fields[:6], (0.0, 0.04))
        found |= {"room": (0.8, 0.3), "common_room": (0, 0.4), "first": (0.6, 0.3)}
        found |= {"common_first": (0, 0.3), "large_first": (0.5, 0.4)}
        found |= {f"flavor {n}": (0, 0.04) for n in range(min(len(self.flavors), _SINGLED_OUT))}
        if self.kinds:
            found |= {
                "usable": (0.8, 0.4),
                "whole_device": (-0.1, 0.1),
                "devices_squared": (0, 0.005),
            }
            for number in range(len(SUPPLY_LEVELS)):
                found[f"short_of_cpus {number}"] = -0.4, 0.3
                found[f"short_of_memory {number}"] = -0.1, 0.1
        if len(self.kinds) > 1:
            found |= {f"kind {n}": (0, 0.05) for n in range(min(len(self.kinds), _SINGLED_OUT))}
        if any(kind["units"] > 1 for kind in self.kinds):
            found |= {f"part {n}": (0, 0.04) for n in range(_PARTS)}
        return found

    def packing(self, strength: float) -> dict[str, float]:
        """The first guess with some of best fit, which pays where guests come and go quickly."""
        guess = {name: first for name, (first, _) in self.parameters().items()}
        return guess | {"cpus_squared": strength, "memory_squared": strength}

    def options(self, chosen: Parameters) -> dict[str, Any]:
        """The weigher's options. A parameter that is left out is 0."""
        of = defaultdict(float, chosen)
        host: Entry = {name: of[name] for name in HostWeights._fields}
        host["part_of_device"] = [of[f"part {n}"] for n in range(_PARTS * ("part 0" in chosen))]
        for curve in "short_of_cpus", "short_of_memory":
            host[curve] = [of[f"{curve} {n}"] for n in range(len(SUPPLY_LEVELS))]
        flavors = []
        for number, entry in enumerate(self.flavors):
            size, share, even = self._sizes[number], self._shares[number], 1 / len(self.flavors)
            first = of["first"] * even + of["common_first"] * share + of[f"flavor {number}"]
            first += of["large_first"] * even * size / self._sizes[0]
            each = of["room"] * even + of["common_room"] * share
            usable = {"usable": of["usable"] * share} if "devices" in entry else {}
            flavors.append(entry | {"each": size * each, "first": size * first} | usable)
        kinds = (kind | {"each": of[f"kind {n}"]} for n, kind in enumerate(self.kinds))
        return {
            "room_host": _line(host),
            "room_flavors": tuple(map(_line, flavors)),
            "room_devices": tuple(map(_line, kinds)),
        }

    def settings(self, chosen: Parameters) -> Settings:
        host, flavors, devices = self.options(chosen).values()
        return read_settings(host, flavors, devices, packs_cells=True)

    def config(self, present: NovaConfig, chosen: Parameters) -> NovaConfig:
        """The weighers of free room only break ties, and decide again if the weights are lost."""
        classes = (*(path for path in present.weight_classes if path != CLASS_PATH), CLASS_PATH)
        changes: dict[str, object] = {"weight_classes": classes, "host_subset_size": 1}
        changes["room_weight_multiplier"] = max(present.room_weight_multiplier, 1.0)
        for name in (f"{prefix}_weight_multiplier" for prefix in _SPREADING):
            if abs(value := getattr(present, name)) > 1000 * _TIE_BREAKING:
                changes[name] = float(f"{value * _TIE_BREAKING:.3g}")
        if any("cells" in flavor for flavor in self.flavors):
            changes["packing_host_numa_cells_allocation_strategy"] = True
        return replace(present.with_options(changes), **self.options(chosen))

    def _learn_needs(self, guests: Mapping[Request, Guest], counts: Counter[Request]) -> None:
        for number, kind in enumerate(self.kinds):
            using = [(g, counts[r]) for r, g in guests.items() if g.kinds >> number & 1]
            devices = sum(n * g.devices * g.units / kind["units"] for g, n in using) or 1
            kind["cpus"] = sum(n * (g.vcpus + g.pinned) for g, n in using) / devices
            kind["memory"] = sum(n * g.memory for g, n in using) / devices

    def _size(self, cloud: Cloud, guest: Guest, hosts: Mask) -> float:
        """In devices if it takes some, and else as its larger share of a typical host."""
        if guest.devices:
            units: float = self.kinds[guest.kinds.bit_length() - 1]["units"]
            return guest.devices * guest.units / units
        suited = [cloud.hosts[index].hardware for index in np.flatnonzero(hosts)]
        cpus = np.mean([own.capacity("VCPU") + own.capacity("PCPU") for own in suited])
        memory = np.mean([own.capacity("MEMORY_MB") for own in suited])
        return max(
            (guest.vcpus + guest.pinned) / max(float(cpus), 1), guest.memory / max(float(memory), 1)
        )

    def _flavor(self, name: str, guest: Guest, aggregates: Sequence[str]) -> Entry:
        kinds = [kind["name"] for n, kind in enumerate(self.kinds) if guest.kinds >> n & 1]
        entry = {"name": name, **guest._asdict(), "kinds": kinds, "aggregates": aggregates}
        return {k: v for k, v in entry.items() if v and (k != "units" or guest.devices)}


def _line(entry: Entry) -> str:
    """oslo.config would read a dollar sign as a reference to another option."""

    def short(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(short, value))
        if isinstance(value, float):
            return int(value) if value.is_integer() else float(f"{value:.4g}")
        return value

    return json.dumps({key: short(value) for key, value in entry.items()}).replace("$", "\\u0024")


def _pci_kinds(cloud: Cloud) -> Iterator[Entry]:
    pools = (pool for hardware in {h.hardware for h in cloud.hosts} for pool in hardware.pools)
    # A kind with a network comes first, since one without would also match its pools.
    facts = sorted({tuple(pci_facts(pool).items()) for pool in pools}, key=lambda f: (-len(f), f))
    for pci in map(dict, facts):
        name = ":".join(value for key, value in pci.items() if key != "resource_class")
        yield {
            "name": name or pci["resource_class"],
            "pci": pci,
            "units": 1,
            "cpus": 0,
            "memory": 0,
        }


def _provider_kinds(cloud: Cloud, counts: Counter[Request]) -> Iterator[Entry]:
    groups = [group for request in counts for group in request.demand.groups]
    asked = {name for group in groups for name, _ in group.resources}
    named = {trait for group in groups for trait in group.required | group.forbidden}
    found = {
        (resource, tuple(sorted(child.traits & named)))
        for hardware in {host.hardware for host in cloud.hosts}
        for child in hardware.children
        for resource in child.inventories.keys() & asked
    }
    for resource, traits in sorted(found, key=lambda kind: (-len(kind[1]), kind)):
        about = {"name": ":".join((resource, *traits)), "resource_class": resource}
        units = SHARES_IN_GPU if resource == GPU_SHARE else 1
        yield about | {"traits": list(traits), "units": units, "cpus": 0, "memory": 0}


def _aggregates(cloud: Cloud, hosts: Mask) -> list[str]:
    """A few aggregates that make up just these hosts. Empty if there are none, or no need."""
    left, names = hosts.copy(), []
    for name, members in sorted(cloud.aggregate_members.items(), key=lambda pair: -len(pair[1])):
        if hosts[members].all() and left[members].any():
            left[members] = False
            names.append(name)
    return [] if left.any() or hosts.all() else names
