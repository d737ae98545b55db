"""What running servers hold: what the file states, and an assumption for what it leaves out."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from instances.errors import InputError, unknown
from instances.formats.caveats import EVERY_FIGURE
from instances.formats.result import Placement
from instances.formats.schema import AllocationSpec, NoteScope, ServerSpec
from instances.model.demand import Demand, with_extras
from instances.model.extras import held_extras
from instances.model.guests import Request, Server
from instances.model.hardware import ROOT, Provider
from instances.model.host import Host
from instances.model.names import resource_class, some_of
from instances.model.pages import SMALL_PAGE_KB


def assumption_scope(servers: Sequence[Server]) -> NoteScope:
    """The note on servers whose entries left a choice open, and the guests whom that concerns."""
    note = (
        "the file does not give the cells, devices or providers of running server "
        f"{some_of(server.name for server in servers)}; they are assumed, so state them to be sure"
    )
    held = {"cells": "cells", "devices": "pci", "providers": "providers"}
    needs = [
        need for need, field in held.items() if any(getattr(s.placement, field) for s in servers)
    ]
    return NoteScope(
        note=note,
        fact="where running servers sit",
        bears_on=EVERY_FIGURE,
        hosts=tuple(dict.fromkeys(server.placement.host for server in servers)),
        needs=tuple(needs) or ("devices",),
    )


def own_resources(demand: Demand, providers: Mapping[str, Mapping[str, int]]) -> dict[str, int]:
    """What a guest takes of the host's own inventories, beside what it takes of these providers."""
    own = dict(demand.resources)
    for held in providers.values():
        for resource, amount in held.items():
            own[resource] = own.get(resource, 0) - amount
    return {resource: amount for resource, amount in own.items() if amount > 0}


class ServerFactory:
    """Makes servers one by one, and remembers what they take so that assumptions find room."""

    def __init__(self) -> None:
        self._taken: Counter[tuple[object, ...]] = Counter()
        self._open_choice = False
        self._extended: dict[tuple[Demand, str], Demand] = {}

    def server(self, guest: Request, spec: ServerSpec, host: Host) -> Server:
        """The guest as it runs on this host, holding what the file's entry states."""
        name, demand = guest.name, guest.demand
        self._open_choice = False
        cells = self._cells(spec, demand, host)
        pages = self._page_sizes(spec, demand, host, cells)
        pci = self._devices(spec, demand, host, cells)
        providers = self._providers(spec, demand, host)
        placement = Placement(name, host.name, cells, pci, providers, pages)
        if spec.resources is None:
            own = own_resources(demand.on(host.hardware), providers)
        else:
            own = +Counter({resource_class(r, "resources"): n for r, n in spec.resources.items()})
        needs = None
        if extras := held_extras(demand, own, placement, host):
            needs = self._extended.setdefault((demand, repr(extras)), with_extras(demand, extras))
        about = spec.id, spec.status, guest.zone, guest.value, self._open_choice, spec, needs
        return Server(name, demand, guest.group, guest.project, placement, own, *about)

    def placed(self, guest: Request, placement: Placement, host: Host) -> Server:
        """The guest as it runs where a solver or a policy has placed it."""
        held = {k: v for k, v in placement.to_dict().items() if k != "request" and v}
        held["availability_zone"] = guest.spec and guest.spec.availability_zone
        if isinstance(guest.spec, ServerSpec):
            held |= {"usage": guest.spec.usage, "present_load": guest.spec.present_load}
        blank = {"name": "-", "flavor": guest.demand.flavor.name, "providers": {}}
        return self.server(guest, ServerSpec.model_validate(blank | held), host)

    def moved(self, server: Server, placement: Placement, host: Host) -> Server:
        """The server as it runs after a move. It takes along all that it held."""
        demand = server.needs or server.demand
        if not (demand.topology or demand.devices or placement.providers or server.needs):
            own = +Counter(demand.on(host.hardware).resources)  # Nothing is left to assume.
            return replace(server, placement=placement, resources=own, assumed=False)
        there = self.placed(server.as_request(), placement, host)
        return replace(server, placement=there.placement, resources=there.resources, assumed=False)

    def hold(self, server: Server, host: Host) -> None:
        """Remember the pages of a server made earlier: a placement leaves nothing else open."""
        held, topology = server.placement, server.demand.topology
        guests = topology.cells if topology else ()
        for guest, cell, size in zip(guests, held.cells, held.page_sizes_kb, strict=False):
            self._taken[host, "pages", cell, size] += guest.memory_mb

    def reserve(self, spec: AllocationSpec, host: Host) -> None:
        for resource in spec.resources:
            resource_class(resource, "resources")
        self._take_providers(spec.providers, host)
        self._take_devices(spec.pci, host)

    def _take_devices(self, listed: Mapping[str, int], host: Host) -> None:
        pools = host.hardware.pools
        for name, count in listed.items():
            if all(pool.name != name for pool in pools):
                raise unknown(f"pool of {host.name}", name, (p.name for p in pools), "pci")
            self._taken[host, "pool", name] += count

    def _cells(self, spec: ServerSpec, demand: Demand, host: Host) -> tuple[int, ...]:
        guests = demand.topology.cells if demand.topology else ()
        known = {cell.id: cell for cell in host.hardware.cells}
        if spec.cells:
            if missing := set(spec.cells) - known.keys():
                raise InputError(f"host {host.name} has no cell {min(missing)}", "cells")
            if not len(guests) == len(spec.cells) == len(set(spec.cells)):
                cause = f"flavor {spec.flavor} has {len(guests)} guest cells, each on its own cell"
                raise InputError(f"{cause}; got {list(spec.cells)}", "cells")
            return spec.cells
        if not guests or not known:
            return ()
        if len(guests) > len(known):
            cause = f"flavor {spec.flavor} has {len(guests)} cells, host {host.name} {len(known)}"
            raise InputError(cause, "host")
        self._open_choice |= len(known) > 1

        def room(cell: int) -> tuple[int, int]:
            cpus = known[cell].dedicated_cpus - self._taken[host, "pinned", cell]
            memory = known[cell].memory_mb - self._taken[host, "memory", cell]
            return cpus if guests[0].dedicated_cpus else min(known[cell].shared_cpus, 1), memory

        if len(guests) == len(known):
            return tuple(known)
        return tuple(sorted(known, key=room, reverse=True)[: len(guests)])

    def _page_sizes(
        self, spec: ServerSpec, demand: Demand, host: Host, cells: Sequence[int]
    ) -> tuple[int, ...]:
        if not cells or not demand.topology:
            return ()
        if spec.page_sizes_kb and len(spec.page_sizes_kb) != len(cells):
            raise InputError(f"needs one size for each of the {len(cells)} cells", "page_sizes_kb")
        wish, sizes = demand.topology.page_size, []
        offers = {cell.id: cell.page_memory_mb for cell in host.hardware.cells}
        for index, (guest, cell) in enumerate(zip(demand.topology.cells, cells, strict=True)):
            if not isinstance(wish, str):
                size = wish or SMALL_PAGE_KB
            elif spec.page_sizes_kb:
                size = spec.page_sizes_kb[index]
            else:  # as Nova does: the largest size that has room
                allowed = [kb for kb in offers[cell] if wish == "any" or kb > SMALL_PAGE_KB]
                roomy = [
                    kb
                    for kb in allowed
                    if guest.memory_mb * 1024 % kb == 0
                    and self._taken[host, "pages", cell, kb] + guest.memory_mb <= offers[cell][kb]
                ]
                size = max(roomy) if roomy else min(allowed, default=2048)
            sizes.append(size)
            self._taken[host, "pages", cell, size] += guest.memory_mb
            self._taken[host, "memory", cell] += guest.memory_mb
            self._taken[host, "pinned", cell] += guest.dedicated_cpus
        return tuple(sizes)

    def _devices(
        self, spec: ServerSpec, demand: Demand, host: Host, cells: Sequence[int]
    ) -> dict[str, int]:
        pools = host.hardware.pools
        if spec.pci:
            self._take_devices(spec.pci, host)
            if sum(spec.pci.values()) < (needed := sum(d.count for d in demand.devices)):
                cause = f"flavor {spec.flavor} holds {needed} devices; got {sum(spec.pci.values())}"
                raise InputError(cause, "pci")
            return spec.pci
        held: Counter[str] = Counter()
        for request in demand.devices:
            matching = [pool for pool in pools if request.matches(pool)]
            matching.sort(key=lambda pool: bool(cells) and pool.cell not in cells)
            self._open_choice |= len(matching) != 1
            left = request.count if matching else 0
            while left:  # what finds no room overfills the first pool
                rooms = ((p.name, p.count - self._taken[host, "pool", p.name]) for p in matching)
                name, room = next((r for r in rooms if r[1] > 0), (matching[0].name, left))
                count = min(room, left)
                held[name] += count
                self._taken[host, "pool", name] += count
                left -= count
        return dict(held)

    def _providers(self, spec: ServerSpec, demand: Demand, host: Host) -> dict[str, dict[str, int]]:
        stated = bool(spec.providers) or spec.resources is not None
        demand = demand.on(host.hardware)
        on_root = demand.resources.keys() <= host.hardware.root.inventories.keys()
        if spec.providers is None or not (stated or on_root):
            return self._assume_providers(demand, host) if len(host.providers) > 1 else {}
        self._take_providers(spec.providers, host)
        return spec.providers

    def _take_providers(self, listed: Mapping[str, Mapping[str, int]], host: Host) -> None:
        providers = {provider.name: provider for provider in host.providers}
        for name, held in listed.items():
            if name not in providers:
                raise unknown(f"provider of {host.name}", name, providers, "providers")
            for resource, amount in held.items():
                if resource not in providers[name].inventories:
                    known = providers[name].inventories
                    raise unknown(f"inventory of {name}", resource, known, f"providers.{name}")
                self._taken[_owner(host, providers[name]), resource] += amount

    def _assume_providers(self, demand: Demand, host: Host) -> dict[str, dict[str, int]]:
        held: dict[str, Counter[str]] = {}
        isolated: set[Provider] = set()
        for group in demand.groups:
            for bundle in [group.resources] if group.suffix else [(r,) for r in group.resources]:
                able = [p for p in host.providers if all(r in p.inventories for r, _ in bundle)]
                self._open_choice |= len(able) > 1
                if not able:
                    continue
                faults = [
                    (
                        bool(group.suffix) and provider in isolated,
                        bool(group.forbidden & provider.traits),
                        not group.required - host.hardware.root.traits <= provider.traits,
                        not self._has_room(host, provider, bundle),
                    )
                    for provider in able
                ]
                chosen = able[faults.index(min(faults))]
                if demand.isolate and group.suffix:
                    isolated.add(chosen)
                for resource, amount in bundle:
                    self._taken[_owner(host, chosen), resource] += amount
                    held.setdefault(chosen.name, Counter())[resource] += amount
        return {name: dict(amounts) for name, amounts in held.items() if name != ROOT}

    def _has_room(self, host: Host, provider: Provider, bundle: Sequence[tuple[str, int]]) -> bool:
        owner, inventories = _owner(host, provider), provider.inventories
        return all(self._taken[owner, r] + n <= inventories[r].capacity for r, n in bundle)


def _owner(host: Host, provider: Provider) -> object:
    return provider if provider.shared else (host, provider)
